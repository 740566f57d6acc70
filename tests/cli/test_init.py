"""`init` on the layouts that datasets come in. Each config is read as a build would read it."""

import contextlib
import gzip
import io
import json
import re

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from shardwright.cli.commands import app
from shardwright.config.files import read_config
from shardwright.config.load import load_config
from shardwright.core.database import Database
from shardwright.core.ledger import Ledger
from shardwright.core.output import open_output
from shardwright.core.samples.columns import class_names, user_fields
from shardwright.storage.cache.entries import Cache
from shardwright.storage.inputs.listing import list_inputs
from shardwright.workflow.convert.prepare import Prepared
from support.archives import tar_bytes
from support.inputs import image, sound, write, write_parquet, write_zip


def clip(name):
    """The boxes of an MP4 file, without pictures."""
    boxes = {b"ftyp": b"isom" + bytes(4), b"mdat": name.encode(), b"moov": bytes(16)}
    return b"".join((len(data) + 8).to_bytes(4) + box + data for box, data in boxes.items())


def content(name):
    """A file's bytes follow from its name, so a sample can be traced back."""
    makers = {"jpg": image, "png": lambda seed: image(seed, "PNG"), "wav": sound, "mp4": clip}
    return makers[name[-3:]](name) if name[-3:] in makers else f"text of {name}".encode()


def files(names, **texts):
    return {name: content(name) for name in names.split()} | texts


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def init(project, made, archive=None, code=0):
    """What `init` said."""
    if archive == "zip":
        write_zip(project / "raw/all.zip", made)
    elif archive:
        write(project / "raw/all.tar.gz", gzip.compress(tar_bytes(made)))
    for name, data in () if archive else made.items():
        write(project / "raw" / name, data)
    with contextlib.chdir(project.folder):
        result = CliRunner().invoke(app, ["init", "raw"], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def samples(project, made):
    """By split, a line for each sample that the output takes: its values, with names for files."""
    names, found = {data: name for name, data in made.items()}, {}
    with contextlib.chdir(project.folder):
        config = load_config(read_config(project / "config.yaml"))
        ((name, dataset),) = config.datasets.items()
        assert dataset.max_rejected == 0.01
        cache = Cache(project.folder, project.folder)
        prepared = Prepared(
            dataset, list_inputs(config, name, cache.root), cache, Database(cache.root)
        )
        output, ledger = open_output(dataset, schema := prepared.schemas.final), Ledger()
        for item, rows in prepared.readable():
            for batch in prepared.pipeline.run(item, rows, prepared.schemas, ledger):
                for row in output.encode(batch, ledger).batch.to_pylist():
                    cells = (spell(row[f.name], class_names(f), names) for f in user_fields(schema))
                    found.setdefault(item.split, []).append(" ".join(cells))
    assert "rejected" not in ledger.drops()["outcome"].to_pylist()
    return found


def spell(value, classes, names):
    if isinstance(value, list):
        return "[" + ",".join(spell(item, classes, names) for item in value) + "]"
    if classes and value is not None:
        return f"{value}={classes[value]}"
    return names[value] if isinstance(value, bytes) else str(value)


ANYWHERE = {
    "splits with affixes": (
        files("train2017/1.jpg seg_val/2.jpg TestSet/3.jpg unlabeled/4.jpg"),
        {"train": ["train2017/1.jpg"], "validation": ["seg_val/2.jpg"], "test": ["TestSet/3.jpg"]},
        "unlabeled are in no split",
    ),
    "a class called train": (
        files("bus/a.jpg bus/b.jpg train/c.jpg"),
        {"train": ["bus/a.jpg 0=bus", "bus/b.jpg 0=bus", "train/c.jpg 1=train"]},
        "labels: 2 classes (bus, train)",
    ),
    "classes higher up, and a split without": (
        files("train/a/images/1.jpg train/a/images/2.jpg train/b/images/3.jpg test/4.jpg"),
        {
            "train": [
                f"train/{n}"
                for n in ("a/images/1.jpg 0=a", "a/images/2.jpg 0=a", "b/images/3.jpg 1=b")
            ],
            "test": ["test/4.jpg None"],
        },
        "none in test",
    ),
    "numbers as classes": (
        files("1/a.jpg 1/b.jpg 2/c.jpg"),
        {"train": ["1/a.jpg 1=1", "1/b.jpg 1=1", "2/c.jpg 2=2"]},
        "`classes: sorted`",
    ),
    "classes in dotted names": (
        files("cat.0.jpg cat.1.jpg dog.0.jpg dog.1.jpg"),
        {"train": ["cat.0.jpg 0=cat", "cat.1.jpg 0=cat", "dog.0.jpg 1=dog", "dog.1.jpg 1=dog"]},
        "remove `from_path`",
    ),
    "documents": (
        files("x/neg/1.txt x/neg/2.txt x/pos/3.txt x/urls.txt"),
        {
            "train": [
                "text of x/neg/1.txt 0=neg",
                "text of x/neg/2.txt 0=neg",
                "text of x/pos/3.txt 1=pos",
            ]
        },
        "urls.txt",
    ),
    "masks in a folder of their own": (
        files("images/1_sat.jpg images/2_sat.jpg masks/1_m.png masks/2_m.png"),
        {"train": ["images/1_sat.jpg masks/1_m.png", "images/2_sat.jpg masks/2_m.png"]},
        "mask: from",
    ),
    "masks among the images": (
        files("p1/1.png p1/1_mask.png p2/1.png p2/1_mask.png p2/2.png"),
        {"train": ["p1/1.png p1/1_mask.png", "p2/1.png p2/1_mask.png", "p2/2.png None"]},
        "`missing_files: reject`",
    ),
    "captions with another extension": (
        files("1.jpg 2.jpg 1.caption 2.caption"),
        {"train": ["1.jpg text of 1.caption", "2.jpg text of 2.caption"]},
        "from .caption files",
    ),
    "a row number beside the key": (
        files("i/0.jpg i/1.jpg") | {"t.csv": ",id,c\n0,1,one\n1,0,none\n"},
        {"train": ["i/0.jpg 1 0 none", "i/1.jpg 0 1 one"]},
        "`id` is the key, but the values of `column_1`",
    ),
    "a table in each folder": (
        files("part1/0.jpg part2/0.jpg")
        | {f"part{n}/m.jsonl": lines({"f": "0.jpg", "n": n}) for n in (1, 2)},
        {"train": ["part1/0.jpg 0.jpg 1", "part2/0.jpg 0.jpg 2"]},
        "joined on `f` to 2 samples",
    ),
    "several rows, with another machine's paths": (
        files("i/a.jpg") | {"t.csv": "f,c\nC:\\my\\i\\a.jpg,x\nC:\\my\\i\\a.jpg,y\n"},
        {"train": ["i/a.jpg C:\\my\\i\\a.jpg [x,y]"]},
        "become lists",
    ),
    "transcripts without a header": (
        files("7/7-0.wav 7/7-1.wav") | {"7/7.trans.txt": "7-0 A B C\n7-1 D, E\n"},
        {"train": ["7/7-0.wav 7-0 A B C", "7/7-1.wav 7-1 D, E"]},
        "joined on `file`",
    ),
    "lists that name the splits": (
        files("a/1x.jpg a/2x.jpg b/3x.jpg") | {"train.txt": "a/1x\nb/3x\n", "test.txt": "a/2x\n"},
        {"train": ["a/1x.jpg 0=a a/1x", "b/3x.jpg 1=b b/3x"], "test": ["a/2x.jpg 0=a a/2x"]},
        "splits: train 2, test 1",
    ),
    "lists for all splits but train": (
        files("i/a.jpg i/b.jpg i/c.jpg") | {"testing_list.txt": "a.jpg\n", "val.txt": "c.jpg\n"},
        {"train": ["i/b.jpg None"], "validation": ["i/c.jpg c.jpg"], "test": ["i/a.jpg a.jpg"]},
        "splits: train 1, validation 1, test 1",
    ),
    "a column that names the splits": (
        files("i/a.jpg i/b.jpg i/c.jpg") | {"t.csv": "f,split\na.jpg,val\nb.jpg,train\nc.jpg,x\n"},
        {"train": ["i/b.jpg b.jpg train"], "validation": ["i/a.jpg a.jpg val"]},
        "is 'x' are in no split",
    ),
    "one table, and two splits with the same names": (
        files("train/a.jpg test/a.jpg") | {"labels.csv": "f,kind\na.jpg,cat\n"},
        {"train": ["train/a.jpg a.jpg cat"], "test": ["test/a.jpg None None"]},
        "the table serves only `train`",
    ),
    "two views and a mask": (
        files(" ".join(f"train/{view}/{n}.png" for view in ("A", "B", "label") for n in (1, 2))),
        {"train": [f"train/A/{n}.png train/B/{n}.png train/label/{n}.png" for n in (1, 2)]},
        "labels: none",
    ),
    "a folder for each sample": (
        files("x/mix.wav x/bass.wav x/lyrics.txt y/mix.wav y/bass.wav y/lyrics.txt"),
        {"train": [f"{n}/mix.wav {n}/bass.wav text of {n}/lyrics.txt" for n in "xy"]},
        "bass: from",
    ),
    "two tables, of which one names the splits": (
        files("i/a.jpg i/b.jpg")
        | {"n.csv": "f,n\na.jpg,1\nb.jpg,2\n", "use.csv": "name,use\nb.jpg,train\na.jpg,test\n"},
        {"train": ["i/b.jpg b.jpg 2 train"], "test": ["i/a.jpg a.jpg 1 test"]},
        "the column `use` names the splits",
    ),
    "a table of the speakers, with their splits": (
        files("a.wav b.wav c.wav")
        | {
            "clips.csv": "f,speaker\na.wav,7\nb.wav,8\nc.wav,7\n",
            "speakers.csv": "id,set\n7,train\n8,test\n",
        },
        {"train": ["a.wav a.wav 7 train", "c.wav c.wav 7 train"], "test": ["b.wav b.wav 8 test"]},
        "splits: train 2, test 1",
    ),
    "captions beside the samples, and a table": (
        files("a.jpg b.jpg a.txt b.txt") | {"t.csv": "f,n\na.jpg,1\nb.jpg,2\n"},
        {"train": ["a.jpg a.jpg 1 text of a.txt", "b.jpg b.jpg 2 text of b.txt"]},
        "caption: from",
    ),
}
KALDI = {"wav.scp": "u{0} /corpus/r{0}.wav\n", "text": "u{0} SO IT IS\n", "utt2spk": "u{0} s{0}\n"}
LOOSE = {
    "Kaldi's files, whose ids are not the recordings' names": (
        files("w/r1.wav w/r2.wav w/r3.wav")
        | {
            f"{split}/{name}": "".join(map(line.format, numbers))
            for split, numbers in (("train", "12"), ("dev", "3"))
            for name, line in KALDI.items()
        },
        {
            split: [f"u{n} /corpus/r{n}.wav SO IT IS s{n} w/r{n}.wav" for n in numbers]
            for split, numbers in (("train", "12"), ("validation", "3"))
        },
        "joined on `id` to the samples' `id`",
    ),
    "names that several columns spell": (
        files("v/dia1_utt00.mp4 v/dia1_utt01.mp4 v/dia2_utt00.mp4")
        | {"t.csv": "n,talk,turn\n7,2,0\n8,1,1\n9,1,0\n"},
        {"train": ["7 2 0 v/dia2_utt00.mp4", "8 1 1 v/dia1_utt01.mp4", "9 1 0 v/dia1_utt00.mp4"]},
        "raw/v/dia{talk}_utt{turn:02}.mp4",
    ),
    "cells that spell only some names": (
        files("cat/p1.jpg cat/p2.jpg dog/p3.jpg") | {"t.json": '[{"n": 1}, {"n": 2}, {"n": 3}]'},
        {"train": ["cat/p1.jpg 0=cat", "cat/p2.jpg 0=cat", "dog/p3.jpg 1=dog"]},
        "check: Not joined: raw/t.json",
    ),
    "cells that spell the names explain no more than transcripts do": (
        files("w/p1.wav w/p2.wav txt/p1.txt txt/p2.txt") | {"t.json": '[{"n": 1}, {"n": 2}]'},
        {"train": ["w/p1.wav text of txt/p1.txt", "w/p2.wav text of txt/p2.txt"]},
        "check: Not joined: raw/t.json",
    ),
    "one column from folders that differ by more than the split": (
        files("train_wav/a.wav test_wav/b.wav train_big_txt/a.txt test_txt/b.txt"),
        {
            "train": ["train_wav/a.wav text of train_big_txt/a.txt"],
            "test": ["test_wav/b.wav text of test_txt/b.txt"],
        },
        "txt: from",
    ),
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
        "become lists",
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
    "rows and their scores": (
        {
            "docs.jsonl": lines({"uid": "a", "text": "one"}, {"uid": "b", "text": "two"}),
            "scores.csv": "uid,score\nb,2\na,1\n",
        },
        {"train": ["a one 1", "b two 2"]},
        "joined on `uid`",
    ),
    "labels from folders and from a table": (
        files("train/a/1.jpg train/a/2.jpg train/b/3.jpg val/v.jpg")
        | {"val/notes.txt": "v.jpg\tb\n"},
        {
            "train": ["train/a/1.jpg 0=a None", "train/a/2.jpg 0=a None", "train/b/3.jpg 1=b None"],
            "validation": ["val/v.jpg 1=b v.jpg"],
        },
        "whose labels are its `label`",
    ),
    "a mask goes to no namesake in another class": (
        files(
            "train/ok/1.png test/ok/1.png test/bad/1.png test/bad/2.png gt/bad/1.png gt/bad/2.png"
        ),
        {
            "train": ["train/ok/1.png 1=ok None"],
            "test": [
                "test/bad/1.png 0=bad gt/bad/1.png",
                "test/bad/2.png 0=bad gt/bad/2.png",
                "test/ok/1.png 1=ok None",
            ],
        },
        "gt: from",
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
        "joined on `file_name`",
    ),
    "two images a row": (
        files("a/1.png b/1.png") | {"t.jsonl": lines({"source": "a/1.png", "target": "b/1.png"})},
        {"train": ["a/1.png b/1.png"]},
        "target: from raw/{target}",
    ),
    "a list of images or none": (
        files("1.jpg 2.jpg")
        | {"t.json": json.dumps([{"n": 0, "i": ["2.jpg", "1.jpg"]}, {"n": 1}])},
        {"train": ["0 [2.jpg,1.jpg]", "1 None"]},
        "i: from",
    ),
    "manifests of sound": (
        files("wavs/a.wav wavs/b.wav")
        | {
            f"{split}.json": lines({"audio_filepath": f"/data/{n}.wav"})
            for split, n in (("train", "a"), ("dev", "b"))
        },
        {"train": ["/data/a.wav wavs/a.wav"], "validation": ["/data/b.wav wavs/b.wav"]},
        "splits: train 1, validation 1",
    ),
    "numbers without their zeros": (
        files("i/003.jpg i/017.jpg") | {"t.csv": "image_id,words\n17,a\n3,b\n"},
        {"train": ["17 a i/017.jpg", "3 b i/003.jpg"]},
        "raw/i/{image_id:03}.jpg",
    ),
    "pipes and stray quotes": (
        files("wavs/L-1.wav wavs/L-2.wav")
        | {"metadata.csv": 'L-1|"So, he said\nL-2|no, thanks."\n'},
        {"train": ['wavs/L-1.wav L-1 "So, he said', 'wavs/L-2.wav L-2 no, thanks."']},
        "to 2 samples",
    ),
    "split files beside another": (
        {f"{name}.tsv": f"n\tt\n1\t{name}\n" for name in ("train", "dev", "validated")},
        {"train": ["1 train"], "validation": ["1 dev"]},
        "Not used: 1 file, such as raw/validated.tsv",
    ),
    "rows within a document": (
        {"a.json": json.dumps({"version": 1, "data": [{"t": "x"}, {"t": "y"}]})},
        {"train": ["x", "y"]},
        "`options.field`",
    ),
    "a list that is called lines": ({"a.jsonl": '[{"t": "x"}]'}, {"train": ["x"]}, "train 1"),
    "trainval without its parts": (
        files("i/a.jpg i/b.jpg") | {"trainval.txt": "a 1\n", "test.txt": "b 2\n"},
        {"train": ["a 1 i/a.jpg"], "test": ["b 2 i/b.jpg"]},
        "splits: train 1, test 1",
    ),
    "trainval beside its parts": (
        files("trainval/1.jpg trainval/2.jpg train/1.jpg VOCval/2.jpg"),
        {"train": ["train/1.jpg"], "validation": ["VOCval/2.jpg"]},
        "trainval are in no split",
    ),
    "numbered parts are no classes": (
        files("skin_part_1/a.jpg skin_part_1/b.jpg skin_part_2/c.jpg"),
        {"train": ["skin_part_1/a.jpg", "skin_part_1/b.jpg", "skin_part_2/c.jpg"]},
        "labels: none",
    ),
    "one transcript for several takes": (
        files("w/a_mic1.wav w/a_mic2.wav w/b_mic1.wav w/b_mic2.wav txt/a.txt txt/b.txt"),
        {"train": [f"w/{n}_mic{take}.wav text of txt/{n}.txt" for n in "ab" for take in (1, 2)]},
        "{stem%_mic*}.txt, for 4 sound files",
    ),
    "two columns that name the same files": (
        files("i/a.jpg i/b.jpg") | {"t.csv": "left,right\na.jpg,b.jpg\nb.jpg,a.jpg\n"},
        {"train": ["i/a.jpg i/b.jpg", "i/b.jpg i/a.jpg"]},
        "right: from",
    ),
    "sentences of equal length": (
        files("a1.wav a2.wav") | {"t.txt": "a1 SO IT IS\na2 IT IS SO\n"},
        {"train": ["a1.wav a1 SO IT IS", "a2.wav a2 IT IS SO"]},
        "text (string)",
    ),
}


@pytest.mark.parametrize(
    ("layout", "archive"),
    [
        *((name, kind) for name in ANYWHERE for kind in (None, "zip", "tar")),
        *((n, None) for n in LOOSE),
    ],
)
def test_init_finds_the_dataset_that_was_meant_and_says_so(project, layout, archive):
    made, expected, said = (ANYWHERE | LOOSE)[layout]
    assert said in init(project, made, archive)
    assert samples(project, made) == expected


PHOTOS = files("i/a.jpg i/b.jpg")
TWO_READINGS = {
    "though `partition` (0, 2) may name": PHOTOS | {"t.csv": "f,partition\na.jpg,0\nb.jpg,2\n"},
    "`is_valid` (false, true) may name": {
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
    "No row names 1 file": PHOTOS | files("i/c.jpg", **{"train.txt": "a\n", "val.txt": "b\n"}),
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


@pytest.mark.parametrize(
    ("row", "column"),
    [
        ({"messages": [{"role": "user", "content": "Hello"}]}, "messages"),
        ({"n": 1, "talk": [{"from": "human", "value": "Hello"}]}, "talk"),
        ({"instruction": "Greet.", "input": "", "output": "Hello"}, "instruction"),
    ],
)
def test_the_steps_for_chats_only_need_their_comment_marks_removed(project, row, column):
    init(project, {"a.jsonl": lines(row)})
    text = re.sub(
        r"# (?=steps:|  - |shuffle|dedup|split)", "", (project / "config.yaml").read_text()
    )
    (dataset,) = load_config(yaml.safe_load(text)).datasets.values()
    assert [step.name for step in dataset.steps] == ["tokenize", "pack"]
    assert f"chat: {column}}}" in text


@pytest.mark.parametrize("start", ["offset", "start"])
def test_a_manifest_of_segments_gives_pieces(project, start):
    soundfile = pytest.importorskip("soundfile")
    recording = io.BytesIO()
    soundfile.write(recording, np.arange(8000, dtype=np.int16), 8000, format="WAV")
    rows = lines(*({"f": "a.wav", start: at, "duration": 0.25} for at in (0, 0.5)))
    init(project, {"a.wav": recording.getvalue(), "m.jsonl": rows})
    project.config = read_config(project / "config.yaml")
    project.build("project")
    pieces = [io.BytesIO(sample["wav"]) for sample in project.samples("project")]
    heard = [soundfile.read(piece, dtype="int16")[0].tolist() for piece in pieces]
    assert heard == [list(range(2000)), list(range(4000, 6000))]


def test_shards_raise_no_warning(project):
    shards = {f"train-{n}-{tag}.jsonl": lines({"n": n}) for n, tag in enumerate(("a0f", "9bc"))}
    assert "check:" not in init(project, shards)


def test_a_table_may_be_named_like_its_tar(project):
    init(project, {"i.tar": tar_bytes(PHOTOS), "i.json": json.dumps({"a.jpg": 1, "b.jpg": 2})})
    assert samples(project, PHOTOS) == {"train": ["i/a.jpg a.jpg 1", "i/b.jpg b.jpg 2"]}


def test_tars_that_each_hold_a_class(project):
    made = {c: files(f"{c}_1.jpg {c}_2.jpg") for c in ("n01", "n02")}
    init(project, {f"{c}.tar": tar_bytes(own) for c, own in made.items()})
    assert samples(project, made["n01"] | made["n02"])["train"][1:3] == [
        "n01_2.jpg 0=n01",
        "n02_1.jpg 1=n02",
    ]


def test_what_may_be_a_misreading_is_not_tolerated(project):
    rows = ({"a": f"{n}.jpg", "b": "0.png"} for n in range(4))
    said = init(project, files("0.jpg 1.jpg 2.jpg 0.png") | {"t.jsonl": lines(*rows)}, code=1)
    assert "1 of the first 4 samples would be rejected" in said
    assert "\n    max_rejected" not in (project / "config.yaml").read_text()


def test_tables_with_other_columns_are_other_datasets(project):
    movies, ratings = "id,title,year\n1,A,9\n2,B,9\n", "id,user,stars\n1,2,3\n2,2,4\n"
    init(project, {"movies.csv": movies, "ratings.csv": ratings})  # each only numbers its rows
    assert list(read_config(project / "config.yaml")["datasets"]) == ["movies", "ratings"]


@pytest.mark.parametrize(
    ("made", "names"),
    [
        ({f"v{n}/{s}.csv": "n,t\n1,x\n" for n in (1, 2) for s in ("train", "test")}, ["v1", "v2"]),
        ({f"{v}_{s}.csv": f"{v}\n1\n" for v in "xy" for s in ("train", "test")}, ["x", "y"]),
    ],
)
def test_each_set_of_splits_is_a_dataset(project, made, names):
    assert init(project, made).count("splits: train 1, test 1") == 2
    assert list(read_config(project / "config.yaml")["datasets"]) == names


def test_a_saved_dataset_is_what_its_state_lists(project):
    import datasets

    datasets.DatasetDict(train=datasets.Dataset.from_dict({"t": ["a"]})).save_to_disk(
        project / "raw"
    )
    datasets.load_from_disk(project / "raw")["train"].map(lambda row: {"t": "stale"})
    assert "Not used" not in init(project, {})
    assert samples(project, {}) == {"train": ["a"]}
    source = {"format": "datasets", "builder": "arrow", "files": "raw/train/*.arrow"}
    project.configure(source=source, output={"format": "webdataset"}).build()
    assert "is an input, but not in the state.json" in project.manifest()["warnings"][0]


def test_a_table_with_a_log_is_refused_by_init_and_warned_of_by_a_build(project):
    write_parquet(project / "raw/day=1/part-0.parquet", {"n": [1]})
    assert "raw is a Delta Lake table" in init(project, {"_delta_log/0.json": "{}"}, code=1)
    source = {"format": "parquet", "files": "raw/**/*.parquet"}
    project.configure(source=source, output={"format": "webdataset"}).build()
    assert "Delta Lake" in project.manifest()["warnings"][0]


def test_the_hubs_sound_gets_a_member_of_its_own(project):
    write_parquet(project / "raw/a.parquet", {"speech": [{"bytes": sound(0), "path": None}]})
    init(project, {})
    project.config = read_config(project / "config.yaml")
    project.build("project")
    assert project.samples("project")[0]["wav"] == sound(0)
