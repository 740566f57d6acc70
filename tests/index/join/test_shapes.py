"""Tables that are not one row a line and a key a file: JSON, lists, folders, archives."""

import json

import pytest

from shardwright.util.errors import BuildError
from support.archives import write_folder, write_tar
from support.inputs import image, write, write_zip


def build(project, table, source=None, **more):
    """Each sample's columns, by the seed of its image."""
    if source is None:
        write_folder(project / "raw", {name: image(name) for name in ("1.jpg", "2.jpg")})
    project.configure(
        source=(source or {"format": "folder", "files": "raw"}) | {"table": table} | more,
        output={"format": "webdataset", "members": {"jpg": "image", "json": "*"}},
    ).build()
    splits = project.manifest()["splits"]
    return [json.loads(s["json"]) for split in splits for s in project.samples(split=split)]


ROWS = [{"file": "2.jpg", "n": 2}, {"file": "1.jpg", "n": 1}]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (json.dumps(ROWS), {}),
        (json.dumps(ROWS, indent=1).replace("\n", "\r\n").encode("utf-16"), {}),
        (json.dumps({"1.jpg": {"n": 1}, "2.jpg": {"n": 2}}), {}),
        (json.dumps({"version": 1, "data": ROWS}), {"field": "data"}),
        ("2.jpg 2\r\n\r\n1.jpg \t 1", {"line": "{file} {n}"}),
    ],
)
def test_documents_and_lines_of_any_form(project, text, settings):
    write(project / "t.json", text)
    assert build(project, {"files": "t.json", "key": "file"} | settings) == ROWS[::-1]


def test_coco_gives_each_image_lists_of_its_annotations(project):
    notes = [
        {"id": 5, "image_id": 7, "bbox": [0, 1.5], "category_id": 3, "mask": [[1]]},
        {"id": 6, "image_id": 7, "bbox": [2, 3], "category_id": 3, "mask": {"counts": "x"}},
    ]
    images = [{"id": 7, "file_name": "1.jpg"}, {"id": 1, "file_name": "2.jpg"}]
    document = {"images": images, "annotations": notes, "categories": [{"id": 3, "name": "cat"}]}
    write(project / "t.json", json.dumps(document))
    table = {"files": "t.json", "key": "file_name"}
    with pytest.raises(BuildError, match="Set `coco: true`"):
        build(project, table)
    one, two = build(project, table | {"coco": True})
    assert one == images[0] | {
        "annotation_id": [5, 6],
        "bbox": [[0, 1.5], [2, 3]],
        "category_id": [3, 3],
        "category": ["cat", "cat"],
        "mask": [[[1]], {"counts": "x"}],
    }
    assert two["bbox"] == []
    write(project / "t.json", json.dumps(document).replace(": 7", ": 7.0"))
    assert build(project, table | {"coco": True})[0]["annotation_id"] == [5, 6]
    write(project / "t.json", json.dumps(document | {"annotations": [notes[0], {"id": 6}]}))
    with pytest.raises(BuildError, match="item 2 of `annotations` has no `image_id`"):
        build(project, table | {"coco": True})


def test_all_rows_of_a_key_can_be_kept(project):
    rows = [("2.jpg", "a", {"x": 1}), ("1.jpg", "b", {"y": 1}), ("./2.jpg", None, None)]
    lines = (json.dumps(dict(zip(("file", "c", "free"), row, strict=True))) for row in rows)
    write(project / "t.jsonl", "\n".join(lines))
    assert build(project, {"files": "t.jsonl", "key": "file", "repeats": "list"}) == [
        {"file": "1.jpg", "c": ["b"], "free": [{"y": 1}]},
        {"file": "2.jpg", "c": ["a", None], "free": [{"x": 1}, None]},
    ]
    assert project.manifest()["warnings"] == []


@pytest.mark.parametrize("kind", ["folder", "zip", "plain_tar"])
def test_a_table_for_each_folder_also_inside_archives(project, kind):
    files = {f"{folder}/0.jpg": image(folder) for folder in "ab"}
    files |= {f"{folder}/meta.csv": f"file,text\n./0.jpg,of {folder}\n" for folder in "ab"}
    {"folder": write_folder, "zip": write_zip, "plain_tar": write_tar}[kind](project / "raw", files)
    table = {"files": "raw/*/*.csv"} if kind == "folder" else {"files": "raw", "inside": "*/*.csv"}
    table, source = table | {"key": "file"}, {"format": kind, "files": "raw"}
    with pytest.raises(BuildError, match="Set `per_folder: true`"):
        build(project, table, source)
    rows = build(project, table | {"per_folder": True}, source)
    assert [row["text"] for row in rows] == ["of a", "of b"]
    assert project.manifest()["warnings"] == []


def test_a_failed_match_shows_a_key_beside_a_path(project):
    write(project / "t.csv", "file,n\n/home/ann/1.jpg,1\n/home/ann/2.jpg,2\n")
    table = {"files": "t.csv", "key": "file"}
    with pytest.raises(BuildError, match=r"A key is '/home/ann/1.jpg', and a path is 'raw/1.jpg'"):
        build(project, table)
    assert [row["n"] for row in build(project, table | {"strip": "/home/ann"})] == [1, 2]


def test_a_row_number_as_the_key_and_a_row_for_two_files_are_warned_of(project):
    write(project / "t.csv", ",id\n1,2\n2,1\n")
    write(project / "raw/small/1.jpg", image(0))
    build(project, {"files": "t.csv", "key": "column_1"})
    shared, counter = project.manifest()["warnings"]
    assert shared.startswith("1 table row names several files, such as '1'")
    assert "'column_1' only counts its rows" in counter


def test_a_table_gives_the_labels_that_the_folders_do_not(project):
    names = ["train/cat/1.jpg", "train/dog/2.jpg", "val/3.jpg"]
    write_folder(project / "raw", {name: image(name) for name in names})
    write(project / "t.csv", "file,kind\n3.jpg,dog\n")
    table = {"files": {"val": "t.csv"}, "key": "file", "label": "kind", "unmatched": "keep"}
    source = {"format": "folder", "files": {"train": "raw/train", "val": "raw/val"}}
    rows = build(project, table, source, from_path={"train": "{label}/*"})
    assert [row["label"] for row in rows] == [0, 1, 1]
    assert project.manifest()["warnings"] == []
