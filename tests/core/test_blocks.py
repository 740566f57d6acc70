"""No tar and no index depends on where a buffer ends, or on how many files may be open."""

import io
import tarfile
import zipfile
from itertools import groupby
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from shardwright.core import open_files
from shardwright.core.bounds import Bounds
from shardwright.formats.webdataset import merge, ustar
from shardwright.formats.webdataset import write as webdataset
from shardwright.formats.webdataset.tar import Tar
from support.inputs import image, write_zip
from support.project import Project


def true_index(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        samples = [list(own) for _, own in groupby(tar, lambda m: m.name.partition(".")[0])]
    lines = [
        " ".join(f"{m.name.partition('.')[2]} {m.offset_data} {m.size} {m.name}" for m in members)
        for members in samples
    ]
    return "\n".join([f"v1.2 {len(lines)}", *lines, ""]).encode()


@given(st.lists(st.integers(0, 1500), min_size=1), st.integers(1, 5))
def test_the_index_is_true_wherever_a_batch_ends(tmp_path_factory, sizes, step):
    names = [b"%d.e.%d" % divmod(number, 3) for number in range(len(sizes))]
    path = tmp_path_factory.mktemp("tar") / "a.tar"
    tar = Tar(path)
    for start in range(0, len(sizes), step):
        own = sizes[start : start + step]
        contents = [[b"x" * size] for size in own]
        tar.write(np.array(names[start : start + step]), np.array(own), contents)
    tar.finish()
    assert path.with_suffix(".idx").read_bytes() == true_index(path.read_bytes())
    with tarfile.open(path) as theirs:
        starts = [member.offset for member in theirs][::3]
    end = path.stat().st_size - len(ustar.TRAILER)
    assert np.fromfile(path.with_suffix(".tar.idx"), "<u8").tolist() == [*starts, end]


def noise(side):
    file = io.BytesIO()
    pixels = np.random.default_rng(side).integers(0, 255, (side, side, 3), np.uint8)
    Image.fromarray(pixels).save(file, "JPEG")
    return file.getvalue()


@pytest.mark.slow
def test_stored_zips_of_photos_and_icons_build_through_the_real_command(project):
    icon, photo, members = noise(16), noise(1000), {}
    for lead in range(2):
        images = [noise(90), *[noise(40)] * lead, *[icon] * 1500, *[photo] * 57]
        own = {f"{lead}-{number:04d}.jpg": data for number, data in enumerate(images)}
        path = write_zip(project / f"raw/{lead}.zip", own, zipfile.ZIP_STORED)
        assert path.stat().st_size > webdataset.LARGE_INPUT
        members |= own
    dataset = {
        "source": {"format": "zip", "files": "raw/*.zip", "key": "stem"},
        "output": {"format": "webdataset"},
    }
    project.configure("plain", **dataset)
    project.configure("small", **dataset, steps=[{"images": {"resize": 500}}]).snakemake()

    assert sum(path.stat().st_size for path in project.folder.glob("work/plain/parts/*/*")) < 3e6
    assert {f"{s['__key__']}.jpg": s["jpg"] for s in project.samples("plain")} == members
    sides = [Image.open(io.BytesIO(sample["jpg"])).width for sample in project.samples("small")]
    assert (len(sides), max(sides)) == (len(members), 500)
    for shard in project.shards("plain") + project.shards("small"):
        assert shard.with_suffix(".idx").read_bytes() == true_index(shard.read_bytes())


def test_a_shuffle_opens_each_file_once_and_also_works_with_few_open(tmp_path, monkeypatch):
    def build(folder):
        project = Project(tmp_path / folder)
        for number in range(6):
            members = {f"{n}.jpg": image((number, n), size=(260, 200)) for n in range(20)}
            write_zip(project / f"raw/{number}.zip", members, zipfile.ZIP_STORED)
        source = {"format": "zip", "files": "raw/*.zip"}
        project.configure(source=source, output={"format": "webdataset"}, shuffle=True).build()
        return project.checksums()

    spy = mock.Mock(wraps=open)
    monkeypatch.setattr(webdataset, "LARGE_INPUT", 0)
    monkeypatch.setattr(open_files, "open", spy, raising=False)
    roomy = build("roomy")
    assert 6 <= sum(call.args[0].endswith(".zip") for call in spy.call_args_list) <= 12
    monkeypatch.setattr(open_files.resource, "getrlimit", lambda _: (4, 4))
    monkeypatch.setattr(merge, "LOOKED_UP", Bounds(7, 200_000))
    monkeypatch.setattr(merge, "FILES_AT_ONCE", 3)
    monkeypatch.setattr(open_files, "MOST_AHEAD", 1000)
    assert build("cramped") == roomy
