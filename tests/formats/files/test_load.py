"""`source.load`: columns that are filled from files."""

import json
import os

import datasets
import pytest

from shardwright.util.errors import BuildError
from support.archives import by_key, reasons, write_folder, write_tar
from support.inputs import image, sound, write, write_zip


def configure(project, load, output=None, **source):
    source = {"format": "jsonl", "files": "*.jsonl", "load": load} | source
    return project.configure(
        source=source, output=output or {"format": "webdataset"}, max_rejected=1
    )


def manifest(project, values, name="a"):
    write(project / f"{name}.jsonl", "".join(json.dumps({"path": v}) + "\n" for v in values))


def test_an_edit_converts_only_the_input_that_names_the_file(project):
    for name in "ab":
        manifest(project, [f"{name}.wav"], name)
    write(project / "clips/a.wav", sound("a"))
    configure(project, {"audio": "clips/{path}"}).build()
    assert reasons(project)["b.jsonl/00000000"].startswith("missing file: 'b.wav' for 'audio'")
    assert not project.build().jobs
    for clip, parts in (("b", 1), ("a", 1), ("unnamed", 0)):
        write(project / f"clips/{clip}.wav", sound((clip, "new")))
        assert project.build().made["parts"] == parts
    assert sorted(s["wav"] for s in project.samples()) == sorted(sound((c, "new")) for c in "ab")


def test_no_value_leads_out_of_the_folder(project):
    write_folder(project.folder, {"secret.wav": sound(0), "clips/a/1.wav": sound(1)})
    write(project / "clips/.hidden.wav", sound(2))
    outside = ["../secret.wav", "a/../../secret.wav", "..\\secret.wav", str(project / "secret.wav")]
    within = ["a\\1.wav", "./a/../a/1.wav", str(project / "clips/a/1.wav")]
    manifest(project, [*outside, ".hidden.wav", "\0", "a", *within])
    configure(project, {"audio": "clips/{path}"}).build()
    assert [sample["wav"] for sample in project.samples()] == [sound(1)] * 3
    kinds = [reason.partition(":")[0] for reason in reasons(project).values()]
    assert kinds == ["file out of reach"] * 6 + ["missing file"]
    assert str(project.folder) not in str(project.dropped())


def test_a_list_of_images_or_none(project):
    write_folder(project / "i", {"1.png": image(1, "PNG"), "2.png": image(2, "PNG"), "3.png": "x"})
    manifest(project, [["2.png", "1.png"], None, [], ["1.png", "3.png"]])
    configure(project, {"pages": "i/{path}"}, {"format": "huggingface"}).build()
    rows = datasets.load_from_disk(project.result())["train"]
    assert [row["pages"] and len(row["pages"]) for row in rows] == [2, None, []]
    assert rows[0]["pages"][0].size == (24, 16)
    assert project.dropped()[0]["reason"].startswith("bad image")
    configure(project, {"pages": "i/{path}"}, {"format": "webdataset", "optional": "pages.png"})
    project.build()
    first, *others = project.samples()
    assert (first["0.pages.png"], first["1.pages.png"]) == (image(2, "PNG"), image(1, "PNG"))
    assert [list(sample) for sample in others] == [["__key__", "json"]] * 2


@pytest.mark.parametrize("kind", ["folder", "zip", "plain_tar"])
def test_masks_and_notes_by_the_samples_own_name(project, kind):
    files = {"masks/a/1.png": image("m", "PNG"), "notes/1.xml": "<a/>\r\n", "notes/2.xml": "<b/>"}
    files |= {"images/a/1.jpg": image(1), "images/2.jpg": image(2)}
    {"folder": write_folder, "zip": write_zip, "plain_tar": write_tar}[kind](project / "raw", files)
    source = {"files": "raw/images"} if kind == "folder" else {"files": "raw", "inside": "images"}
    if kind != "folder":
        source["from_path"] = "*/images/{folder}/*"
    load = {"mask": "raw/masks/{folder}/{stem}.png", "note": "raw/notes/{name.stem}.xml"}
    output = {"format": "webdataset", "optional": "mask.png"}
    configure(
        project, load, output, format=kind, missing_files="keep", key="stem", **source
    ).build()
    samples = by_key(project)
    assert (samples["1"]["mask.png"], samples["1"]["note.xml"]) == (image("m", "PNG"), b"<a/>")
    assert "mask.png" not in samples["2"]


def test_a_tables_column_names_files_and_is_replaced_by_them(project):
    write_folder(project / "raw", {"i/a.jpg": image("a"), "depth/007.png": image(7, "PNG")})
    write(project / "t.csv", "file,depth\na.jpg,7\n")
    output = {"format": "webdataset", "members": {"png": "depth"}}
    table = {"files": "t.csv", "key": "file"}
    load = {"depth": "raw/depth/{depth:03}.png"}
    configure(project, load, output, format="folder", files="raw/i", table=table).build()
    assert by_key(project) == {"a.jpg": {"png": image(7, "PNG")}}


def test_a_file_that_changes_during_the_build_stops_it(project):
    for name in "ab":
        manifest(project, ["1.wav"], name)
    write(project / "clips/1.wav", sound(1))
    code = (
        "import os\ndef f(s):\n    os.utime('clips/1.wav', (0, os.times().elapsed))\n    return s"
    )
    write(project / "f.py", code)
    configure(project, {"audio": "clips/{path}"}).configure(
        steps=[{"python": {"function": "f.py:f"}}]
    )
    with pytest.raises(BuildError, match=r"1\.wav changed during the build"):
        project.build()
    assert not os.path.exists(project.result() / "manifest.json")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{pth}", "no column 'pth'. Did you mean 'path'"),
        ("clips/a.wav", "names no column"),
        ("gone/{path}", "there is no folder"),
        ("/{path}", "starts at the root"),
        ("s3://b/{path}", "is a URL"),
    ],
)
def test_a_wrong_template_is_explained(project, template, message):
    manifest(project, ["1.wav"])
    with pytest.raises(BuildError, match=message):
        configure(project, {"audio": template}).build()
