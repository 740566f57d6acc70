"""Rows that are the samples, and load the files that they name."""

import io
import json

import numpy as np
import pytest

from shardwright.config.files import read_config
from support.layouts import each_layout, files, init, lines, samples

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
        "match: id",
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
    "two images a row": (
        files("a/1.png b/1.png") | {"t.jsonl": lines({"source": "a/1.png", "target": "b/1.png"})},
        {"train": ["a/1.png b/1.png"]},
        'target: "raw/{target}"',
    ),
    "a list of images or none": (
        files("1.jpg 2.jpg")
        | {"t.json": json.dumps([{"n": 0, "i": ["2.jpg", "1.jpg"]}, {"n": 1}])},
        {"train": ["0 [2.jpg,1.jpg]", "1 None"]},
        "load: {i: ",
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
    "two columns that name the same files": (
        files("i/a.jpg i/b.jpg") | {"t.csv": "left,right\na.jpg,b.jpg\nb.jpg,a.jpg\n"},
        {"train": ["i/a.jpg i/b.jpg", "i/b.jpg i/a.jpg"]},
        'right: "raw/i/{right}"',
    ),
}


@each_layout({}, LOOSE)
def test_init_finds_the_dataset_that_was_meant_and_says_so(project, made, expected, said, archive):
    assert said in init(project, made, archive)
    assert samples(project, made) == expected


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


def test_manifests_stay_the_source_beside_a_table_in_another_order(project, monkeypatch):
    """As in Common Voice. With files as samples, each split would filter the others' clips."""
    monkeypatch.setattr("shardwright.cli.scaffold.parsers.ROWS", 2)
    made = files(" ".join(f"clips/c{n}.wav" for n in range(6)))
    made["durations.tsv"] = "clip\tms\n" + "".join(f"c{n}.wav\t{n}\n" for n in range(6))
    for split, numbers in (("train", "23"), ("test", "45")):
        made[f"{split}.tsv"] = "path\tvotes\n" + "".join(f"c{n}.wav\t1\n" for n in numbers)
    assert "{format: csv, " in init(project, made)
    assert samples(project, made) == {
        split: [f"c{n}.wav 1 {n} clips/c{n}.wav" for n in numbers]
        for split, numbers in (("train", "23"), ("test", "45"))
    }
