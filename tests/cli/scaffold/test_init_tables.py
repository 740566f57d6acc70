"""Tables that describe files."""

import json

from support.archives import tar_bytes
from support.layouts import each_layout, files, init, lines, samples

PHOTOS = files("i/a.jpg i/b.jpg")
ANYWHERE = {
    "a row number beside the key": (
        files("i/0.jpg i/1.jpg") | {"t.csv": ",id,c\n0,1,one\n1,0,none\n"},
        {"train": ["i/0.jpg 1 0 none", "i/1.jpg 0 1 one"]},
        "`id` is the key, but the values of `column_1`",
    ),
    "a table in each folder": (
        files("part1/0.jpg part2/0.jpg")
        | {f"part{n}/m.jsonl": lines({"f": "0.jpg", "n": n}) for n in (1, 2)},
        {"train": ["part1/0.jpg 0.jpg 1", "part2/0.jpg 0.jpg 2"]},
        "per_folder: true",
    ),
    "several rows, with another machine's paths": (
        files("i/a.jpg") | {"t.csv": "f,c\nC:\\my\\i\\a.jpg,x\nC:\\my\\i\\a.jpg,y\n"},
        {"train": ["i/a.jpg C:\\my\\i\\a.jpg [x,y]"]},
        "repeats: list",
    ),
    "transcripts without a header": (
        files("7/7-0.wav 7/7-1.wav") | {"7/7.trans.txt": "7-0 A B C\n7-1 D, E\n"},
        {"train": ["7/7-0.wav 7-0 A B C", "7/7-1.wav 7-1 D, E"]},
        "key: file",
    ),
    "one table, and two splits with the same names": (
        files("train/a.jpg test/a.jpg") | {"labels.csv": "f,kind\na.jpg,cat\n"},
        {"train": ["train/a.jpg a.jpg cat"], "test": ["test/a.jpg None None"]},
        "the table serves only `train`",
    ),
}
LOOSE = {
    "two tables in one document": (
        files("a.mp4 b.mp4")
        | {
            "t.json": json.dumps(
                {
                    "videos": [{"v": "a", "n": 1}, {"v": "b", "n": 2}],
                    "sentences": [{"v": v, "s": s} for v, s in ("ax", "ay", "bz")],
                }
            )
        },
        {"train": ["a.mp4 a [x,y] 1", "b.mp4 b [z] 2"]},
        "repeats: list",
    ),
    "tables that differ from split to split": (
        files("train/a/1.jpg train/a/2.jpg train/b/3.jpg val/v.jpg")
        | {"train/boxes.txt": "1.jpg\t4\n", "val/notes.txt": "v.jpg\tb\t5\n"},
        {
            "train": [
                "train/a/1.jpg 0=a 1.jpg 4 None None",
                "train/a/2.jpg 0=a None None None None",
                "train/b/3.jpg 1=b None None None None",
            ],
            "validation": ["val/v.jpg 1=b None None v.jpg 5"],
        },
        "check: 3 samples have no row in raw/val/notes.txt",
    ),
    "coco": (
        files("i/1.jpg")
        | {
            "a.json": json.dumps(
                {
                    "images": [{"id": 5, "file_name": "1.jpg"}],
                    "annotations": [{"image_id": 5, "caption": c} for c in "xy"],
                }
            )
        },
        {"train": ["i/1.jpg 5 1.jpg [x,y]"]},
        "key: file_name",
    ),
    "pipes and stray quotes": (
        files("wavs/L-1.wav wavs/L-2.wav")
        | {"metadata.csv": 'L-1|"So, he said\nL-2|no, thanks."\n'},
        {"train": ['wavs/L-1.wav L-1 "So, he said', 'wavs/L-2.wav L-2 no, thanks."']},
        "quoting: none",
    ),
    "sentences of equal length": (
        files("a1.wav a2.wav") | {"t.txt": "a1 SO IT IS\na2 IT IS SO\n"},
        {"train": ["a1.wav a1 SO IT IS", "a2.wav a2 IT IS SO"]},
        "text (string)",
    ),
}


@each_layout(ANYWHERE, LOOSE)
def test_init_finds_the_dataset_that_was_meant_and_says_so(project, made, expected, said, archive):
    assert said in init(project, made, archive)
    assert samples(project, made) == expected


def test_a_table_may_be_named_like_its_tar(project):
    init(project, {"i.tar": tar_bytes(PHOTOS), "i.json": json.dumps({"a.jpg": 1, "b.jpg": 2})})
    assert samples(project, PHOTOS) == {"train": ["i/a.jpg a.jpg 1", "i/b.jpg b.jpg 2"]}
