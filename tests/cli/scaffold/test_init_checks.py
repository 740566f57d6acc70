"""What `init` says of the files that its reading leaves unexplained."""

import json

import pytest

from support.layouts import files, init, lines

PHOTOS = files("i/a.jpg i/b.jpg")
TWO_READINGS = {
    "`partition` is '0', '2' are all in `train`": PHOTOS
    | {"t.csv": "f,partition\na.jpg,0\nb.jpg,2\n"},
    "`is_valid` is 'false', 'true' are all in `train`": {
        "t.jsonl": lines({"is_valid": True}, {"is_valid": False})
    },
    "though raw/train_test_split.txt may name": PHOTOS | {"train_test_split.txt": "1 0\n2 1\n"},
    "though eval15 may name": files("our485/1.jpg eval15/2.jpg"),
    "`split` has 'test' for raw/val/b.jpg": files("train/a.jpg val/b.jpg")
    | {"t.csv": "f,split\na.jpg,train\nb.jpg,test\n"},
    "are the same file": {f"{top}/{n}": data for n, data in PHOTOS.items() for top in ("x", "x/x")},
    "`train` joins raw/Fake.csv, raw/True.csv": {
        f"{n}.csv": "n,t\n1,x\n" for n in ("Fake", "True")
    },
    '`delimiter: ";"`': {"a.txt": "so sad;sadness\nso glad;joy\n"},
    "Cannot read raw/t.json: it is not one JSON": PHOTOS | {"t.json": '[{"f": "a.jpg"},]'},
    "same names (left, right)": files("x/left.jpg x/right.jpg y/left.jpg y/right.jpg"),
    "1 sample has no .txt file": PHOTOS | {"i/a.txt": "A cat."},
    "No split or row names 1 file": PHOTOS
    | files("i/c.jpg", **{"train.txt": "a\n", "val.txt": "b\n"}),
    "Not joined: the field `tags` of raw/t.json": PHOTOS
    | {"t.json": json.dumps({"images": [{"f": "a.jpg"}, {"f": "b.jpg"}], "tags": [{"n": 7}]})},
    "`offset` cuts nothing": files("a.wav b.wav")
    | {
        f"{s}.jsonl": lines({"f": f"{n}.wav", "offset": 1})
        for s, n in (("train", "a"), ("dev", "b"))
    },
}


@pytest.mark.parametrize("warning", TWO_READINGS)
def test_another_reading_is_named(project, warning):
    said = init(project, TWO_READINGS[warning]).splitlines()
    assert any(warning in line for line in said if line.startswith("  check:"))


def test_what_may_be_a_misreading_is_not_tolerated(project):
    rows = ({"a": f"{n}.jpg", "b": "0.png"} for n in range(4))
    said = init(project, files("0.jpg 1.jpg 2.jpg 0.png") | {"t.jsonl": lines(*rows)}, code=1)
    assert "1 of the first 4 samples would be rejected" in said
    assert "\n    max_rejected" not in (project / "config.yaml").read_text()
