"""`remove`, and keys as a shard spells them."""

import gzip
import math
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright.core.samples.safe_keys import safe_key
from shardwright.util.errors import BuildError
from support.inputs import write, write_parquet
from support.planning import plan

KEYS = ["a.jsonl/01", "é /x", "long " * 40, "plain", "other"]


@pytest.fixture
def pool(project):
    texts = [f"secret number {n}" for n in range(len(KEYS))]
    write_parquet(project / "a.parquet", {"id": KEYS, "text": texts, "user": [1, 2, 3, 4, 4]})
    return project.configure(
        source={"format": "parquet", "files": "a.parquet", "key_column": "id"},
        output={"format": "webdataset", "members": {"txt": "text"}},
    )


def left(project):
    return [int(sample["txt"][-1:]) for sample in project.samples()]


def test_a_takedown_converts_nothing_and_leaves_no_byte(pool):
    pool.build()
    spelt = [sample["__key__"] for sample in pool.samples()]
    write(pool / "out.txt", "\r\n".join([*spelt[:3], spelt[0], "nobody"]).encode("utf-16"))
    assert pool.configure(remove="out.txt").build().made["parts"] == 0
    assert left(pool) == [3, 4]
    assert {row["reason"] for row in pool.dropped()} == {"removed: listed in out.txt"}
    assert pool.manifest()["warnings"] == [
        "remove: in out.txt, 1 value matches no sample's '__key__'."
    ]
    published = b"".join(p.read_bytes() for p in pool.result().rglob("*") if p.is_file())
    assert [n for n in range(5) if f"secret number {n}".encode() in published] == [3, 4]

    pool.configure(
        remove=None,
        steps=[{"filter": {"column": "__key__", "op": "not in", "values_file": "out.txt"}}],
    ).build()
    assert left(pool) == [3, 4]


def test_an_edit_of_the_list_is_noticed_and_a_column_may_be_listed(pool):
    write(pool / "out.txt", "4\n")
    pool.configure(remove={"file": "out.txt", "column": "user"}).build()
    assert left(pool) == [0, 1, 2]
    write(pool / "out.txt", "001\n")
    assert pool.build().made["parts"] == 0
    assert left(pool) == [1, 2, 3, 4]
    assert not pool.build().jobs
    write(pool / "out.txt", "")
    pool.build()
    assert pool.manifest()["warnings"] == ["remove: out.txt lists nothing."]
    (pool / "out.txt").unlink()
    with pytest.raises(BuildError, match=r"remove: there is no file out\.txt"):
        pool.build()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("out.csv", "date,key,why\n2026-01-01,plain,asked\n"),
        ("out.csv", '__key__\n"plain"\n'),
        ("out.csv", "plain\n"),
        ("out.jsonl", '{"key": "plain", "why": "asked"}\n'),
        ("out.csv", '"plain"\n'),
        ("out.csv.gz", gzip.compress(b"Why;Key\nasked;plain\n")),
        ("out.csv", "Takedowns\n\nkey,why\nplain,asked\nplain,again\n"),
        ("out.jsonl", '"plain"\n'),
        ("out.json", '[\n"plain"]'),
    ],
)
def test_a_list_may_be_a_table(pool, name, text):
    write(pool / name, text)
    pool.configure(remove=name).build()
    assert (left(pool), pool.manifest()["warnings"]) == ([0, 1, 2, 4], [])


def test_a_key_may_have_its_accents_apart(pool):
    write(pool / "out.txt", "e\u0301 /x\n")
    pool.configure(remove="out.txt").build()
    assert (left(pool), pool.manifest()["warnings"]) == ([0, 2, 3, 4], [])


@pytest.mark.parametrize(
    ("name", "text"), [("out.csv", "id,why\nplain,asked\n"), ("out.jsonl", '{"id": "plain"}\n')]
)
def test_a_table_without_the_column_is_refused(pool, name, text):
    write(pool / name, text)
    with pytest.raises(BuildError, match=f"remove: {name} has .* '__key__'"):
        pool.configure(remove=name).build()


names = st.text("ab.%2E/é", min_size=1, max_size=3)


@settings(max_examples=30)
@given(st.dictionaries(names, st.tuples(st.sampled_from("uvwxyz"), st.booleans()), min_size=1))
def test_listed_samples_go_with_their_pieces_and_copies(rows):
    listed = {safe_key(key.encode(), 90).decode() for key, (_, gone) in rows.items() if gone}
    samples = [
        {"__key__": key + ending, "text": text + ending}
        for key, (text, _) in rows.items()
        for ending in ("", "__piece1")
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "out.txt").write_text("\n".join(listed))
        made = plan({"a": samples}, remove=f"{folder}/out.txt", dedup="content")
    banned = {text for key, (text, gone) in rows.items() if gone or key in listed}
    filtered = {n for n, drop in made.drops.items() if drop["outcome"] == "filtered"}
    assert filtered == {n for n, sample in enumerate(samples) if sample["text"][0] in banned}
    assert len(made.warnings) == (0 if listed else 1)


@pytest.mark.parametrize(
    "dedup", [{"column": "vector", "near": 0.95}, {"column": "text", "minhash": 0.75}]
)
@pytest.mark.parametrize(
    ("listed", "kept"), [("", "ace"), ("a", "ce"), ("b", "ce"), ("d", "ae"), ("ab", "ce")]
)
def test_no_near_duplicate_takes_a_removed_samples_place(project, dedup, listed, kept):
    """In a chain, `b` is near `a` and `c`, and `d` is near `c` alone. `e` is far from all."""
    places = [0, 1, 2, 3, 9]
    columns = {
        "id": list("abcde"),
        "vector": [[math.cos(n / 4), math.sin(n / 4)] for n in places],
        "text": [" ".join(f"w{10 * n + word}" for word in range(104)) for n in places],
        "note": [f"secret {name}" for name in "abcde"],
    }
    write_parquet(project / "a.parquet", columns)
    write(project / "out.txt", "\n".join(listed))
    project.configure(
        source={"format": "parquet", "files": "a.parquet", "key_column": "id"},
        remove="out.txt",
        dedup=dedup,
        output={"format": "webdataset"},
    ).build()
    assert [sample["__key__"] for sample in project.samples()] == list(kept)
    named = [row["key"] for row in project.dropped() if "listed in" in row["reason"]]
    assert named == list(listed)
    published = b"".join(p.read_bytes() for p in project.result().rglob("*") if p.is_file())
    assert [name for name in "abcde" if f"secret {name}".encode() in published] == list(kept)


def test_no_repeat_of_a_key_takes_a_removed_samples_place(tmp_path):
    samples = [{"__key__": key, "user": user} for key, user in zip("aab", [1, 2, 2], strict=True)]
    listed = {"file": str(write(tmp_path / "out.txt", "1\n")), "column": "user"}
    assert list(plan({"a": samples}, remove=listed).sides) == [2]


@pytest.mark.parametrize(
    "dedup", [{"column": "vector", "near": 0.95}, {"column": "text", "minhash": 0.75}]
)
@pytest.mark.parametrize("order", ["abc", "bac"])
def test_a_removed_sample_that_fails_where_still_takes_its_near_copy(project, dedup, order):
    words = [f"w{n}" for n in range(200)]
    texts = {"a": " ".join(words), "b": " ".join([*words, *"abcdefgh"]), "c": "other"}
    vectors = {"a": [1, 0.0], "b": [1, 0.1], "c": [0, 1.0]}
    columns = {"text": [texts[key] for key in order], "vector": [vectors[key] for key in order]}
    write_parquet(project / "a.parquet", {"id": list(order), **columns})
    write(project / "out.txt", "a")
    project.configure(
        source={"format": "parquet", "files": "a.parquet", "key_column": "id"},
        remove="out.txt",
        where="id != 'a'",
        dedup=dedup,
        output={"format": "parquet"},
    ).build()
    assert [row["id"] for row in project.rows()] == ["c"]
    assert sorted(row["key"] for row in project.dropped()) == ["a", "b"]


@pytest.mark.parametrize(("listed", "kept"), [("", [1]), ("k0", []), ("k0\nk3\nk4", [])])
def test_a_removed_sample_that_fails_where_lets_no_duplicate_in(tmp_path, listed, kept):
    angles = [0, 15, 30, 90, 91]
    vectors = [[math.cos(math.radians(one)), math.sin(math.radians(one))] for one in angles]
    samples = [{"__key__": f"k{n}", "v": v, "ok": n in (1, 2)} for n, v in enumerate(vectors)]
    remove = str(write(tmp_path / "out.txt", listed))
    made = plan({"a": samples}, remove=remove, where="ok", dedup={"column": "v", "near": 0.95})
    assert list(made.sides) == kept
