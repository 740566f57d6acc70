"""Sound and video in the outputs, and WebDataset members that are optional or lists."""

import json

import datasets
import pytest

from shardwright.util.errors import BuildError
from support.inputs import image, sound, write_parquet

MP4 = b"".join(b"\0\0\0\x0c" + box for box in (b"ftypmp42", b"mdat\0\0\0\0", b"moov\0\0\0\0"))


def build(project, columns, steps=(), **output):
    write_parquet(project / "a.parquet", columns)
    project.configure(
        source={"format": "parquet", "files": "a.parquet"},
        steps=list(steps),
        output={"format": "webdataset"} | output,
        max_rejected=1,
    ).build()
    return [{k: v for k, v in row.items() if k != "__key__"} for row in project.rows()]


def read_back(project):
    project.configure("again", source={"dataset": "data"}, output={"format": "huggingface"})
    project.build("again")
    return datasets.load_from_disk(project.result("again"))["train"]


def test_sound_and_video_get_their_features_and_extensions(project):
    columns = {"a": [sound(0), b"", b"<html>"], "v": [MP4] * 3}
    steps = [{"cast": {"a": "audio", "v": "video"}}]
    assert build(project, columns, steps) == [{"wav": sound(0), "mp4": MP4}]
    assert [row["reason"][:24] for row in project.dropped()] == [
        "bad audio: the file is e",
        "bad audio: it is a web p",
    ]
    again = read_back(project)
    assert (again.features["a"], again.features["v"]) == (datasets.Audio(), datasets.Video())
    assert again.data["a"].to_pylist() == [{"bytes": sound(0), "path": None}]


def test_the_hubs_sound_becomes_a_plain_member(project):
    files = [{"bytes": sound(0), "path": "0.wav"}, {"bytes": None, "path": "1.wav"}]
    columns = {"audio": files, "n": [0, 1]}
    assert build(project, columns) == [{"wav": sound(0), "json": b'{"n":0}'}]
    assert project.manifest()["warnings"] == []
    assert list(build(project, columns, members={"audio.pickle": "audio"})[0]) == ["audio.pickle"]
    assert "give 'audio' a member such as `wav`" in project.manifest()["warnings"][0]
    built = build(project, columns, members={"wav": "audio", "json": "*"})
    assert built == [{"wav": sound(0), "json": b'{"n":0}'}]
    assert project.dropped()[0]["reason"] == "a file in 'audio' has no bytes"
    assert read_back(project).features["audio"] == datasets.Audio()
    build(project, columns, members={"flac": "audio"})
    assert "1 file stored as 'flac' is really wav" in project.manifest()["warnings"][0]


def test_optional_members_and_lists_come_back_as_they_were(project):
    a, b = image(0), image(1)
    columns = {
        "pages": [[a, b], [], [b], [], [None]],
        "label": [None, 1, 2, None, 3],
        "v": [[1.0], None, [2.0], None, None],
    }
    members = {"jpg": "pages", "cls": "label", "npy": "v"}
    built = build(project, columns, members=members, optional=["cls", "npy"])
    assert [list(row) for row in built] == [
        ["0.jpg", "1.jpg", "npy"],
        ["cls"],
        ["cls", "0.jpg", "npy"],
    ]
    assert (built[0]["0.jpg"], built[0]["1.jpg"]) == (a, b)
    reasons = [row["reason"] for row in project.dropped()]
    assert reasons == ["no member has a value", "a file in 'pages' has no bytes"]
    assert read_back(project).to_dict() == {name: cells[:3] for name, cells in columns.items()}
    assert json.loads((project.result() / "train/sizes.json").read_text()).popitem()[1] == 3


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ({"optional": "clz"}, "no member 'clz'. Did you mean 'cls'"),
        ({"members": {"jpg": "pages", "0.jpg": "one"}}, "the list 'jpg' has a file of that name"),
    ],
)
def test_members_that_cannot_be_are_explained(project, output, message):
    with pytest.raises(BuildError, match=message):
        build(project, {"pages": [[image(0)]], "one": [image(0)], "label": [1]}, **output)
