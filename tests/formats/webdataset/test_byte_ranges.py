"""Parts that leave their images in the zip give the same shards as parts that copy them."""

import os
import zipfile

import pytest

from shardwright.core import open_files, sink
from shardwright.formats.webdataset import write as webdataset
from shardwright.storage.inputs import input as inputs
from shardwright.util.errors import BuildError
from support.inputs import image, write, write_zip
from support.project import Project
from support.scenario import disk_use


def build(project, **options):
    for number in range(5):
        members = {}
        for row in range(7):  # large and small images, one key in every zip, and one bad image
            name = f"{number}-{row}" if row != 3 else "everywhere"
            members[f"{name}.jpg"] = image((number, row), size=(260, 200) if row % 3 else (8, 8))
            members[f"{name}.txt"] = name.encode() * (1 + 600 * row)
        members["bad.jpg"] = bytes(5000)
        packing = zipfile.ZIP_DEFLATED if number >= 2 else zipfile.ZIP_STORED
        write_zip(project / f"raw/{number}.zip", members, packing)
    source = {"format": "zip", "files": "raw/*.zip", "key": "stem"}
    output = {"format": "webdataset", "samples_per_shard": 12}
    project.configure(**{"source": source, "output": output, "max_rejected": 1} | options).build()
    return project


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shuffle": True, "split": {"validation": 0.3}},
        {"steps": [{"images": {"resize": 100}}]},
        {"output": {"format": "webdataset", "members": {"a.jpg": "image", "b.jpg": "image"}}},
    ],
    ids=["plain", "shuffled", "changed by a step", "stored twice"],
)
def test_references_change_no_byte(tmp_path, monkeypatch, options):
    copied = build(Project(tmp_path / "copied"), **options)
    monkeypatch.setattr(webdataset, "LARGE_INPUT", 0)
    monkeypatch.setattr(sink, "BLOCK_BYTES", 1024)
    referring = build(Project(tmp_path / "referring"), **options)
    assert referring.checksums() == copied.checksums()
    parts = [disk_use(project / "work/data/parts") for project in (referring, copied)]
    assert (parts[0] < 0.6 * parts[1]) == ("steps" not in options)


def test_an_image_that_a_step_changes_but_for_its_length_is_stored(project, monkeypatch):
    monkeypatch.setattr(webdataset, "LARGE_INPUT", 0)
    before = {sample["__key__"]: sample["jpg"] for sample in build(project).samples()}
    edit = "def edit(s):\n    return s | {'image': s['image'].replace(b'JFIF', b'jfif')}\n"
    write(project / "edit.py", edit)
    project.configure(steps=[{"python": {"function": "edit.py:edit"}}]).build()
    after = {sample["__key__"]: sample["jpg"] for sample in project.samples()}
    assert after == {key: data.replace(b"JFIF", b"jfif") for key, data in before.items()} != before


@pytest.mark.parametrize("damage", [b"\1", bytes(3000)], ids=["a byte", "a stretch"])
@pytest.mark.parametrize("number", [1, 2], ids=["stored", "deflated"])
def test_an_edit_that_keeps_size_and_time_never_reaches_a_shard(
    project, monkeypatch, number, damage
):
    monkeypatch.setattr(sink, "BLOCK_BYTES", 1024)
    monkeypatch.setattr(webdataset, "LARGE_INPUT", 0)
    # As when a disk fails: the file's ctime does not give the change away.
    monkeypatch.setattr(inputs, "change_marks", lambda _, status: [status.st_mtime_ns])
    before = build(project).checksums()
    path = project / f"raw/{number}.zip"
    status, data = path.stat(), bytearray(path.read_bytes())
    start = data.index(f"{number}-1.jpg".encode()) + 3000
    data[start : start + len(damage)] = damage
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(
        BuildError, match=rf"raw/{number}\.zip is no longer what it was.*`touch` it"
    ):
        project.configure(shuffle=True).build()
    assert project.checksums() == before


@pytest.mark.parametrize("piece", [1 << 20, 500], ids=["read ahead", "in pieces"])
@pytest.mark.parametrize(("file", "where"), [("catalogue", 0), ("contents", 3000)])
def test_a_damaged_part_that_refers_to_its_zip_is_made_anew(
    project, monkeypatch, file, where, piece
):
    monkeypatch.setattr(open_files, "MOST_AHEAD", piece)
    monkeypatch.setattr(webdataset, "LARGE_INPUT", 0)
    monkeypatch.setattr(sink, "BLOCK_BYTES", 1024)
    shuffled = build(project, shuffle=True).checksums()
    project.configure(shuffle=False).build()
    before = project.checksums()
    path = max(project.folder.glob(f"work/data/parts/*/000000.{file}"))
    status, data = path.stat(), bytearray(path.read_bytes())
    data[where] ^= 0x48
    path.chmod(0o644)
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(BuildError, match=rf"cached file .*000000\.{file} is damaged"):
        project.configure(shuffle=True).build()
    assert project.checksums() == before
    assert project.build().made["parts"] == 1
    assert project.checksums() == shuffled
