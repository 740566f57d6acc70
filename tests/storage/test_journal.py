"""Cache entries without files, which are lines of a journal."""

import pytest

from shardwright.storage.cache.entries import Cache, entry_name

A, B, C = (entry_name("schemas", name, name) for name in "abc")


def cache(folder):
    """As a new process sees it."""
    return Cache(folder, folder)


def add(cache, entry, **meta):
    with cache.create(entry, alone=True) as draft:
        draft.meta.update(meta)


def test_entries_with_and_without_files_are_found_alike(tmp_path):
    own = cache(tmp_path)
    add(own, A, types=("a", 1))
    add(own, B)
    with own.create(C, alone=True) as draft:
        (draft.folder / "file").touch()
    for one in (own, cache(tmp_path)):
        assert [*map(one.lookup, (A, B, C))] == [{"types": ["a", 1]}, {}, {}]
    assert len([*(tmp_path / "schemas").iterdir()]) == 2


def test_a_failed_draft_and_a_torn_line_are_missing(tmp_path):
    own = cache(tmp_path)
    with pytest.raises(KeyError), own.create(A, alone=True):
        raise KeyError
    add(own, B, types="b")
    add(own, C, types="c")
    (file,) = (tmp_path / "schemas").iterdir()
    file.write_bytes(file.read_bytes()[:-4])
    assert [*map(cache(tmp_path).lookup, (A, B, C))] == [None, {"types": "b"}, None]
    add(cache(tmp_path), A, types="a")
    assert cache(tmp_path).lookup(A) == {"types": "a"}


def test_a_sweep_leaves_one_file_or_none_and_spares_the_users(tmp_path):
    for entry in (A, B, C):
        add(cache(tmp_path), entry, types=entry)
    (tmp_path / "schemas/notes.txt").write_text("mine")
    cache(tmp_path).sweep({A, C})
    assert [*map(cache(tmp_path).lookup, (A, B, C))] == [{"types": A}, None, {"types": C}]
    assert len([*(tmp_path / "schemas").iterdir()]) == 2
    cache(tmp_path).sweep(set())
    assert [file.name for file in (tmp_path / "schemas").iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("alone", [True, False], ids=["line", "folder"])
def test_no_flipped_bit_changes_an_entry(tmp_path, alone):
    with cache(tmp_path).create(A, alone) as draft:
        draft.meta.update(samples=20, name="score")
    (file,) = (path for path in tmp_path.rglob("*") if path.is_file())
    whole = file.read_bytes()
    for at in range(len(whole)):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert cache(tmp_path).lookup(A) is None
