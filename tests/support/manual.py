"""The files that the manual's examples name."""

import gzip
import json
import random
import shutil
import string

import numpy as np
import pyarrow as pa
from xopen import xopen

from shardwright.cli import demo
from support import ROOT
from support.archives import tar_bytes, write_folder, write_tar
from support.chats import assistant, user, write_chat_model, write_lines
from support.inputs import image, sound, write, write_parquet, write_tsv, write_zip
from support.media import ffmpeg
from support.tfrecords import write_tfrecord

STAND_INS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "chat-model",
    "tokens: 1_000_000_000": "tokens: 20_000",
}
"""Replacements that make an example small enough for these files."""


def texts_of(files, *steps):
    source = {"format": "jsonl", "files": files}
    return {"source": source, "steps": list(steps), "output": {"format": "parquet"}}


TOKENS = {"tokenize": {"model": "openai-community/gpt2", "documents": True}}
OTHER_DATASETS = {
    "benchmark": texts_of("raw/benchmark/*.jsonl"),
    "pool": texts_of("raw/web/*.jsonl.zst"),
    "web": texts_of("raw/web/*.jsonl.zst", TOKENS),
    "code": texts_of("raw/code/*.jsonl.zst", TOKENS),
}
"""Those that an example may name without showing them."""


def write_inputs(folder):
    demo.write_inputs(folder / "raw")
    for write_some in (write_images, write_rows, write_texts, write_recordings):
        write_some(folder / "raw")
    write(folder / "takedown.txt", "0.jsonl.zst/00000001\n")
    np.save(folder / "subset.npy", np.array(["u1", "u2"]))
    np.savez(folder / "head.npz", weight=np.ones(16), bias=0.5)
    write_chat_model(folder / "chat-model")
    shutil.copy(ROOT / "config/examples/vae.py", folder)
    return folder


def captioned(seed, count=4):
    members = {}
    for name in (f"{seed}-{number}" for number in range(count)):
        members[f"{name}.jpg"] = image(name, size=(300, 260))
        members[f"{name}.txt"] = f"A photograph of {name}"
    return members


def write_images(raw):
    for folder in ("photos", "art"):
        write_folder(raw / folder, captioned(folder))
    for number, path in enumerate(["0", "2023/0", "2024/a/0", "held-out/0"]):
        write_zip(raw / f"{path}.zip", captioned(number, 12))
    for number in range(2):
        write_tar(raw / f"{number:05}.tar", captioned(number))
    write_zip(raw / "photos/0.zip", {"a/1.jpg": image(1), "a/2.jpg": image(2)})
    write_tsv(raw / "captions.tsv", ["file", "caption"], [["1.jpg", "One"], ["2.jpg", "Two"]])
    parts = ["train/1.jpg", "train/1_mask.png", "test/2.jpg"]
    write_zip(raw / "kaggle/archive.zip", {f"data/{part}": image(part) for part in parts})
    classes = {f"{name}.tar": tar_bytes({f"{name}_1.JPEG": image(name)}) for name in ("n01", "n02")}
    write_tar(raw / "imagenet/ILSVRC2012_img_train.tar", classes)
    for name, split in enumerate(["train", "test"]):
        write(raw / f"images/{name}.jpg", image(name))
        write(raw / f"masks/{name}.png", image(name, "PNG"))
        write(raw / f"{split}.txt", f"{name}.jpg\n")


def write_rows(raw):
    photo = {"image": image(0), "caption": "a small photo", "width": 300, "height": 200}
    photo |= {"license": "cc0", "species": "Adelie", "captions": ["one", "two"]}
    photo |= {"latents": bytes(4 * 4 * 32 * 32), "boxes": [0.0, 1.0, 2.0, 3.0]}
    rows = [photo | {"json": json.dumps({"keep": True, "uid": f"u{n}"})} for n in range(3)]
    write_parquet(raw / "photos/0.parquet", pa.Table.from_pylist(rows))
    face = {"image": image(1), "reference": image(2), "landmarks": [1.0, 2.0]}
    face |= {"objects": {"bbox": [[1.0, 2.0, 8.0, 9.0]]}}
    write_parquet(raw / "faces.parquet", pa.Table.from_pylist([face]))
    write_parquet(raw / "pairs/0.parquet", {"english": ["Thanks"] * 40, "german": ["Danke"] * 40})
    write_parquet(raw / "about/scores.parquet", {"uid": ["a", "b"], "score": [0.95, 0.5]})
    write(raw / "about/speakers.csv", "id,age\n1,30\n")
    write(raw / "all.csv", "text,fold\none,1\ntwo,4\n")
    write(raw / "reviews/0.csv.gz", gzip.compress(b"id,text\nr1,Works\n"))
    record = {"image/encoded": image(0), "image/class/label": 1, "species": 2}
    write_tfrecord(raw / "records/train-0", record | {"latent": bytes(2 * 4 * 32 * 32)})


def documents(seed, count):
    chance = random.Random(seed)
    for number in range(count):
        words = ("".join(chance.choices(string.ascii_lowercase, k=3)) for _ in range(60))
        yield {
            "text": " ".join(words),
            "lang": chance.choice(["en", "de"]),
            "site": f"site{number % 20}",
            "score": chance.random(),
            "json": {"score": chance.random()},
            "vector": [chance.gauss() for _ in range(16)],
        }


def write_texts(raw):
    for name in ("web", "code"):
        (raw / name).mkdir()
        with xopen(raw / name / "0.jsonl.zst", "w", threads=0) as file:
            file.writelines(json.dumps(row) + "\n" for row in documents(name, 60))
    write_lines(raw / "benchmark/0.jsonl", documents("web", 2))
    lines = write_lines(raw / "0.jsonl", [{"uid": uid, "speaker": 1, "text": uid} for uid in "ab"])
    write(raw / "0.jsonl.gz", gzip.compress(lines.read_bytes()))
    chats = ({"messages": [user(f"Question {n}"), assistant("Yes")]} for n in range(20))
    write_lines(raw / "chats/0.jsonl", chats)
    write(raw / "books/0.txt", "One paragraph.\n\nAnother.\n")


def write_recordings(raw):
    talk = sound(0, 48000, seconds=2)
    for path in ("recordings", "speech", "en/clips"):
        write(raw / path / "a.wav", talk)
    piece = {"audio_filepath": "a.wav", "offset": 0.5, "duration": 1, "text": "hello"}
    write_lines(raw / "speech/0.jsonl", [piece])
    write_tsv(raw / "en/train.tsv", ["path", "sentence"], [["a.wav", "Hello"]])
    members = {"L/19/19-1.wav": talk, "L/19/19.trans.txt": "19-1 HELLO THERE\n"}
    write_tar(raw / "train-clean-100.tar.gz", members, compress=True)
    film = ffmpeg(["-f lavfi -i testsrc=d=2:s=64x48"], {"a.mp4": "-pix_fmt yuv420p"})
    write_folder(raw / "videos", film)
    write_lines(raw / "videos/scenes.jsonl", [{"file": "a.mp4", "start": 0.5, "end": 1.5}])
