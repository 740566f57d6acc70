"""The `folder` source: how files are gathered into inputs, and what a change costs."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.formats.files.listing import gather, starts_input
from shardwright.formats.files.settings import Folder
from shardwright.storage.inputs.globs import natural
from shardwright.storage.inputs.input import File
from shardwright.util.errors import BuildError
from support.archives import by_key, configure, reasons, write_folder
from support.inputs import image, write, write_tsv
from support.project import Project

PHOTO = image(0)


def gathered(names, limit=None):
    files = [File(name, name, 1, 0) for name in sorted(names, key=natural)]
    return gather(files, "train", Folder(format="folder", files="raw", limit_files=limit))


def captioned(count):
    return {f"{n}.{e}": c for n in range(count) for e, c in (("jpg", PHOTO), ("txt", f"no. {n}"))}


@pytest.mark.parametrize("form", ["{}.jpg", "cats/IMG_{:06}.JPG", "{0:x}/{0}.png"])
def test_many_files_make_few_and_small_inputs(form):
    sizes = [len(item.files) for item in gathered(map(form.format, range(20_000)))]
    assert sum(sizes) == 20_000
    assert 100 < len(sizes) < 220
    assert max(sizes) < 1500


@given(st.integers(0, 700) | st.sampled_from([n for n in range(700) if starts_input(f"{n}.jpg")]))
def test_an_added_sample_changes_one_input_or_splits_it(number):
    names = set(captioned(700))
    before = {item.identity for item in gathered(names - {f"{number}.jpg", f"{number}.txt"})}
    after = {item.identity for item in gathered(names)}
    assert len(before) >= 4
    assert len(before - after) <= 1
    assert 1 <= len(after - before) <= 2


def test_a_boundary_parts_no_image_from_its_caption():
    stem = next(n for n in range(999) if starts_input(f"{n}.png"))
    inputs = gathered([f"{stem}.jpg", f"{stem}.png", f"{stem}.txt", "a.wav"])
    assert [[file.name for file in item.files] for item in inputs] == [
        [f"{stem}.jpg", f"{stem}.txt"],
        [f"{stem}.png", f"{stem}.txt", "a.wav"],
    ]


def test_limit_files_counts_images():
    [item] = gathered([*captioned(9), "0.wav", "8.wav"], limit=2)
    assert [file.name for file in item.files] == ["0.jpg", "1.jpg", "0.txt", "0.wav", "1.txt"]


def test_changes_are_incremental_and_equal_a_clean_build(project, tmp_path):
    write_folder(project / "raw", captioned(400))
    configure(project, "folder", "raw/*.jpg")
    first = project.build()
    assert first.made["parts"] == len(project.manifest()["inputs"]) >= 3
    assert not project.build().jobs

    write(project / "raw/7.txt", "edited")
    assert project.build().made["parts"] == 1
    write_folder(project / "raw", {"200b.jpg": image(1), "200b.txt": "new"})
    assert project.build().made["parts"] == 1
    (project / "raw/399.jpg").unlink()
    assert project.build().made["parts"] == 1

    samples = by_key(project)
    assert set(samples) == {f"{number}.jpg" for number in [*range(399), "200b"]}
    assert samples["7.jpg"]["txt"] == b"edited"
    clean = configure(Project(tmp_path / "clean"), "folder", str(project / "raw/*.jpg"))
    clean.build()
    assert clean.checksums() == project.checksums()


def test_dropped_names_the_file_whatever_the_key(project):
    files = {f"{folder}/{n}.jpg": image((folder, n)) for folder in "ab" for n in range(2)}
    write_folder(project / "raw", files | {"a/0.heic": b"", "a/1.jpg": b""})
    configure(project, "folder", "raw", key="stem").build()
    found = [(row["file"], row["outcome"]) for row in project.dropped()]
    assert found == [("a/1.jpg", "rejected"), ("b/0.jpg", "duplicate")]


def test_a_table_among_the_images(project):
    names = [f"{number}.jpg" for number in range(300)]
    write_folder(project / "raw/images", dict.fromkeys(names, PHOTO))
    rows = {f"images/{name}": "a photo" for name in names}
    table = write_tsv(project / "raw/images/captions.tsv", ("file", "caption"), rows.items())
    configure(project, "folder", "raw/images", table={"files": str(table), "key": "file"}).build()
    assert project.counts() == {"read": 300, "written": 300}
    assert project.manifest()["warnings"] == []

    write_tsv(table, ("file", "caption"), (rows | {"images/0.jpg": "edited"}).items())
    assert project.build().made["parts"] == 1


def test_splits_share_their_classes(project):
    files = ["train/cat/1.jpg", "train/dog/1.jpg", "train/dog/2.jpg", "test/dog/1.jpg"]
    write_folder(project / "raw", dict.fromkeys(files, PHOTO))
    configure(project, "folder", {"train": "raw/train", "test": "raw/test"}).build()
    assert by_key(project, split="test")["dog/1.jpg"]["cls"] == b"1"


def test_a_file_without_permission_costs_one_sample(project, monkeypatch):
    write_folder(project / "raw", captioned(3))
    (project / "raw/1.jpg").chmod(0)
    monkeypatch.setattr(os, "access", lambda path, mode: not path.endswith("1.jpg"))  # for root
    configure(project, "folder", "raw").build()
    assert project.counts() == {"read": 3, "written": 2, "rejected": 1}
    assert "no permission" in reasons(project)["1.jpg"]


def test_a_name_that_is_not_utf8(project):
    write_folder(project / "raw", {os.fsdecode(b"caf\xe9." + e): PHOTO for e in (b"jpg", b"jpeg")})
    configure(project, "folder", "raw").build()
    assert list(by_key(project)) == ["caf\\xe9.jpeg", "caf\\xe9.jpg"]


def test_a_folder_without_images(project):
    write(project / "raw/1.heic", b"")
    with pytest.raises(BuildError, match=r"`train` has no image, only files like raw/1\.heic"):
        configure(project, "folder", "raw").build()


def test_huggingface_gets_the_class_names_and_the_json_fields(project):
    import datasets

    files = {"cat/1.jpg": PHOTO, "cat/1.json": '{"size": {"w": 1}, "exif": {}}', "dog/1.jpg": PHOTO}
    write_folder(project / "raw", files)
    configure(project, "folder", "raw", class_folders=True)
    project.configure(output={"format": "huggingface"}).build()
    train = datasets.load_from_disk(str(project.result()))["train"]
    assert train.features["label"].names == ["cat", "dog"]
    assert [(row["label"], row["size"]) for row in train] == [(0, {"w": 1}), (1, None)]
