"""The recipes for speech and for aspect buckets, on real recordings and photographs."""

import base64
import contextlib
import io
import json
import re

import numpy as np
import skimage.data
import soundfile
import soxr
from PIL import Image

from shardwright.config.files import read_config
from support import ROOT
from support.inputs import write
from support.media import SPEECH, decoded, encoded, needs_speech


def use_example(project, name):
    project.config["datasets"] = read_config(ROOT / f"config/examples/{name}.yaml")["datasets"]


@needs_speech
def test_speech_from_a_manifest(project):
    words = {path.stem: soundfile.read(path)[0] for path in sorted(SPEECH.glob("*_*.wav"))}
    talk, rows = encoded(np.concatenate(list(words.values())), 48000, "MP3"), []
    for number in range(4):
        write(project / f"raw/speech/{number}.mp3", talk)
        offset = 0
        for text, values in words.items():
            times = {"offset": offset / 48000, "duration": len(values) / 48000}
            rows.append({"audio_filepath": f"{number}.mp3", "text": text} | times)
            offset += len(values)
    rows.append(rows[0] | {"duration": 0.1})
    write(project / "raw/speech/all.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    use_example(project, "speech")
    project.snakemake()
    assert project.counts("speech") == {"read": 33, "written": 32, "filtered": 1}
    for sample in project.samples("speech"):
        expected = soxr.resample(words[sample["txt"].decode()], 48000, 16000)
        assert np.corrcoef(decoded(sample["flac"]), expected)[0, 1] > 0.99
        assert json.loads(sample["json"]) == {"duration": len(expected) / 16000}
    played = re.findall(r'<audio src="data:audio/flac;base64,([^"]*)"', report(project, "speech"))
    assert len(played) >= 12
    stored = {base64.b64encode(sample["flac"]).decode() for sample in project.samples("speech")}
    assert set(played[:12]) <= stored


def test_bucketed_images(project):
    cat, astronaut = skimage.data.chelsea(), skimage.data.astronaut()
    photos = [cat, cat.swapaxes(0, 1), astronaut, skimage.data.coffee(), cat[:100]]
    for number, photo in enumerate(photos):
        Image.fromarray(photo).save(file := io.BytesIO(), "JPEG")
        write(project / f"raw/photos/{number}.jpg", file.getvalue())
        write(project / f"raw/photos/{number}.txt", f"photo {number}")
    use_example(project, "buckets")
    project.build("buckets")
    page = (ROOT / "docs/recipes.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {})
    with contextlib.chdir(project.folder):
        batches = list(names["batches"](8))
    assert sorted(images.shape for images, _, _ in batches) == [
        (1, 1024, 1024, 3),
        (1, 1216, 832, 3),
        (2, 832, 1216, 3),
    ]
    for images, _, conditions in batches:
        assert {tuple(one["target_size"]) for one in conditions} == {images.shape[1:3]}
    shapes = re.findall(
        r'class="shape" style="aspect-ratio: (\d+ / \d+)', report(project, "buckets")
    )
    assert shapes == ["1216 / 832", "1024 / 1024", "832 / 1216"]


def report(project, name):
    return (project.result(name) / "report.html").read_text()
