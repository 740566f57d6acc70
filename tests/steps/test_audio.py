"""The step `audio`."""

import io
import json

import numpy as np
import pytest
import soundfile

from shardwright.util.errors import BuildError
from support.inputs import sound, write_parquet


def encoded(values, rate, kind, subtype=None):
    file = io.BytesIO()
    soundfile.write(file, values, rate, subtype, format=kind)
    return file.getvalue()


def tone(rate, pitch=440):
    return 0.5 * np.sin(2 * np.pi * pitch * np.arange(rate) / rate)


def build(project, files, threads=1, **step):
    write_parquet(project / "a.parquet", {"audio": files})
    project.configure(
        source={"format": "parquet", "files": "a.parquet"},
        steps=[{"audio": step}],
        output={"format": "webdataset"},
        max_rejected=1,
    ).build(threads=threads)
    return project.samples()


def test_it_adds_the_duration_keeps_the_bytes_and_rejects_what_does_not_decode(project):
    flac = encoded(tone(8000), 8000, "flac")
    files = [sound(0, seconds=0.25), b"no sound", flac[: len(flac) // 2], sound(0, seconds=0), None]
    (sample,) = build(project, files)
    assert (sample["wav"], json.loads(sample["json"])) == (files[0], {"duration": 0.25})
    assert [row["reason"][:9] for row in project.dropped()] == [*["bad audio"] * 3, "null in c"]


@pytest.mark.parametrize("kind", ["wav", "mp3", "ogg"])
def test_it_resamples_and_mixes_down(project, kind):
    stereo = np.stack([tone(48000), tone(48000)], axis=1)
    (sample,) = build(project, [encoded(stereo, 48000, kind)], sample_rate=16000, mono=True)
    values, rate = soundfile.read(io.BytesIO(sample["flac"]))
    assert (rate, values.shape, json.loads(sample["json"])) == (16000, (16000,), {"duration": 1})
    assert np.abs(values - tone(16000))[400:-400].max() < 0.03


@pytest.mark.parametrize("depth", ["PCM_16", "PCM_24"])
def test_another_lossless_format_changes_no_value(project, depth):
    wav = encoded(np.r_[-1, 1, np.random.default_rng(0).uniform(-1, 1, 999)], 8000, "wav", depth)
    flac = encoded(tone(8000), 8000, "flac")
    changed, same = build(project, [wav, flac], threads=2, format="flac")
    before, after = (soundfile.read(io.BytesIO(data))[0] for data in (wav, changed["flac"]))
    assert (before == after).all()
    assert same["flac"] == flac


def test_a_column_of_paths_is_explained(project):
    with pytest.raises(BuildError, match=r"not the bytes of sound files\. `source\.load`"):
        build(project, ["a.wav"])
