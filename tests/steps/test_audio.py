"""The step `audio`, and the pieces that a manifest names."""

import io
import json
import random
import struct
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile

from shardwright.core.samples.containers import BadMedia
from shardwright.steps.audio.decode import Sound
from shardwright.util.errors import BuildError
from support.inputs import sound, write, write_parquet, write_zip
from support.media import (
    SPEECH,
    decoded,
    encoded,
    ffmpeg,
    needs_ffmpeg,
    needs_speech,
    sounds_of,
    sweep,
    tone,
)
from support.project import Project

ENCODERS = {
    "a.mp3": "",
    "open.mp3": "-q:a 2 -write_xing 0",
    "a.m4a": "-movflags faststart",
    "a.aac": "",
    "a.webm": "",
    "live.webm": "-live 1",
    "a.opus": "",
    "a.ogg": "",
    "a.wma": "",
    "a.aiff": "",
    "a.caf": "",
    "a.flac": "",
    "open.flac": "-seekable 0",
    "extensible.wav": "-c:a pcm_s24le",
}


def build(project, files, threads=1, **step):
    write_parquet(project / "a.parquet", {"audio": files})
    project.configure(
        source={"format": "parquet", "files": "a.parquet"},
        steps=[{"audio": step}],
        output={"format": "parquet"},
        max_rejected=1,
    ).build(threads=threads)
    return rows_of(project)


def build_manifest(project, rows, steps=(), threads=1, **source):
    write(project / "m.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    project.configure(
        source={"format": "jsonl", "files": "m.jsonl", "load": {"audio": "raw/{path}"}} | source,
        steps=list(steps),
        output={"format": "parquet"},
        max_rejected=1,
    ).build(threads=threads)
    return rows_of(project)


def rows_of(project):
    def plain(cell):
        return list(map(plain, cell)) if isinstance(cell, list) else cell and cell["bytes"]

    return [row | {"audio": plain(row["audio"])} for row in project.rows()]


def reasons(project):
    return [row["reason"] for row in project.dropped()]


@pytest.fixture(scope="module")
def speech():
    """A real recording of 4.4 s, from FFmpeg's encoders and from libsndfile's."""
    voice = np.concatenate([soundfile.read(path)[0] for path in sorted(SPEECH.glob("Front*"))])
    others = {f"other.{kind}": encoded(voice, 48000, kind) for kind in ("mp3", "ogg", "nist")}
    return ffmpeg([encoded(voice, 48000)], ENCODERS) | others


@needs_ffmpeg
@needs_speech
def test_every_format_and_every_piece_is_what_ffmpeg_decodes(project, speech):
    for name, data in speech.items():
        write(project / "raw" / name, data)
    times = [(None, None), (2.5, 1.25), (0.123456, 0.5), (4, None)]
    rows = [{"path": name, "offset": o, "duration": d} for o, d in times for name in speech]
    built = build_manifest(project, rows, [{"audio": {"format": "wav"}}], threads=2)
    assert len(built) == len(rows), reasons(project)
    references = dict(zip(speech, sounds_of(list(speech.values())), strict=True))
    for given, row in zip(rows, built, strict=True):
        start, values = round((given["offset"] or 0) * 48000), decoded(row["audio"])
        expected = references[row["path"]][start:]
        if given["duration"]:
            expected = expected[: round(given["duration"] * 48000)]
        # Versions of FFmpeg differ in whether they trim an encoder's last padding.
        assert abs(len(values) - len(expected)) <= (0 if given["duration"] else 1024), given
        shared = min(len(values), len(expected))
        assert np.abs(values[:shared] - expected[:shared]).max() < 1e-4, given
        assert row["duration"] == len(values) / 48000


@needs_ffmpeg
@needs_speech
def test_a_file_that_is_cut_off_or_has_a_hole_is_rejected(project, speech):
    halves = [data[: len(data) // 2 + 7] for data in speech.values()]
    holes = [
        data[: len(data) // 2] + bytes(3000) + data[len(data) // 2 + 3000 :]
        for name, data in speech.items()
        if not name.endswith(("wav", "aiff", "caf", "nist"))  # there, zeros are silence
    ]
    assert [row["duration"] for row in build(project, [sound(0), *halves, *holes])] == [0.1]
    assert all("cut off" in reason for reason in reasons(project)[: len(halves)])
    assert all("cut off" in reason or "damaged" in reason for reason in reasons(project))


def test_it_adds_the_duration_and_keeps_the_bytes(project):
    extensible = encoded(tone(), kind="WAVEX")
    tagged = sound(0) + b"LIST\4\0\0\0INFO"
    piped = sound(0)[:40] + b"\xff" * 4 + sound(0)[44:]
    files = [extensible, tagged, piped]
    built = build(project, files, sample_rate=16000, mono=True, format="wav")
    assert [row["audio"] for row in built] == files
    assert [row["duration"] for row in built] == [1, 0.1, 0.1]


def test_what_is_no_sound_is_rejected_for_its_cause(project):
    secret = write(project / "secret.wav", sound(1))
    causes = {
        b"no sound": "no readable header",
        sound(0, seconds=0): "it has a header, but no sound",
        encoded(np.r_[tone(), np.nan], subtype="FLOAT"): "it holds values that are not finite",
        encoded(np.r_[tone(), np.inf], subtype="DOUBLE"): "it holds values that are not finite",
        encoded(tone(), endian="BIG"): "it is a big-endian WAV",
        sound(0) + sound(1): "it is several WAV files",
        b"ffconcat version 1.0\nfile secret.wav\n": "it is a playlist",
        f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{secret}\n".encode(): "it is a playlist",
    }
    assert len(build(project, [sound(0), *causes])) == 1
    for reason, cause in zip(reasons(project), causes.values(), strict=True):
        assert reason.startswith(f"bad audio: {cause}")


def test_sound_is_whole_whatever_its_header_says(project):
    wav, mp3 = sound(0, seconds=1), encoded(sweep(1), kind="MP3")
    flac = bytearray(encoded(decoded(wav), kind="FLAC"))
    flac[22:42] = bytes(20)
    tag = b"ID3\3\0\0\0\0\0\x10" + b"\xff\xfb\x90\0" * 4
    files = [
        wav[:40] + struct.pack("<I", 0) + wav[44:],
        wav[:40] + struct.pack("<I", 2000) + wav[44:],
        bytes(flac),
        tag + mp3 + b"TAG" + bytes(125) + tag + mp3 + b"APETAGEX" + bytes(300),
    ]
    built = build(project, files)
    assert [row["duration"] for row in built] == [1, 1, 1, 2]
    for row in built[:3]:  # they are rewritten, as other readers would believe those headers
        assert (decoded(row["audio"]) == decoded(wav)).all()


def test_a_stated_length_past_the_limit_is_refused_undecoded(project):
    flac = bytearray(encoded(tone(), kind="FLAC"))
    flac[22:26] = (25 * 3600 * 16000).to_bytes(4)
    assert len(build(project, [sound(0), bytes(flac)])) == 1
    assert reasons(project) == ["audio too large: it is longer than 24 hours"]


@pytest.mark.parametrize("kind", ["wav", "mp3", "ogg"])
def test_it_resamples_and_mixes_down(project, kind):
    stereo = np.stack([tone(1, 48000) * 1.5, tone(1, 48000) * 0.5], axis=1)
    (row,) = build(project, [encoded(stereo, 48000, kind)], sample_rate=16000, mono=True)
    info = soundfile.info(io.BytesIO(row["audio"]))
    assert (info.format, info.samplerate, info.frames, row["duration"]) == ("FLAC", 16000, 16000, 1)
    assert np.abs(decoded(row["audio"]) - tone())[400:-400].max() < 0.03


@pytest.mark.parametrize(("before", "after"), [("wav", "flac"), ("flac", "wav")])
def test_another_lossless_format_changes_no_value(project, before, after):
    generator = np.random.default_rng(0)
    files = [
        encoded(np.r_[[[-1] * width, [1] * width], noise], 8000, before, depth)
        for depth in ("PCM_16", "PCM_24")
        for width in (1, 3, 8)
        for noise in [generator.uniform(-1, 1, (generator.integers(9000), width))]
    ]
    for data, row in zip(files, build(project, files, format=after), strict=True):
        assert row["audio"] != data
        assert np.array_equal(decoded(row["audio"]), decoded(data))


def test_float_sound_past_full_scale_keeps_its_shape(project):
    files = [encoded(tone() * gain, subtype="FLOAT") for gain in (1, 4, 32768)]
    for row, gain in zip(build(project, files, format="flac"), (1, 2, 2), strict=True):
        assert np.abs(decoded(row["audio"]) - tone() * gain).max() < 1e-5
    assert project.manifest()["warnings"] == [
        "2 sounds went past full scale, and were made quieter to fit."
    ]


def test_arrays_become_files(project):
    mono, stereo = tone(0.1), np.stack([tone(0.1), -tone(0.1)])
    for arrays, expected in [
        ([mono.tolist(), []], mono),
        ([stereo.tolist(), [[0.1], [0.1, 0.2]]], stereo.T),
        ([stereo.T.tolist(), None], stereo.T),
        ([(mono * 32768).astype(int).tolist(), [None]], mono),
    ]:
        (row,) = build(project, [{"array": array, "sampling_rate": 16000} for array in arrays])
        assert row["duration"] == 0.1
        assert np.abs(decoded(row["audio"]) - expected).max() < 1e-4
        assert "`array`" in reasons(project)[0]


def test_each_clip_of_a_list_is_converted(project):
    clips = [sound(0, 8000), sound(1, 8000, 0.2)]
    built = build(project, [clips, [], [clips[0], b"x"], [None], clips[1:]], sample_rate=16000)
    assert [row["duration"] for row in built] == [[0.1, 0.2], [], [0.2]]
    assert [len(decoded(clip)) for clip in built[0]["audio"]] == [1600, 3200]
    assert project.counts() == {"read": 5, "written": 3, "rejected": 2}


def test_a_column_of_paths_is_explained(project):
    with pytest.raises(BuildError, match=r"not the bytes of sound files\. `source\.load`"):
        build(project, ["a.wav"])


CUT = {"offset": "offset", "duration": "duration"}


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [{"select": ["audio"]}],
        [{"audio": {}}],
        [{"audio": CUT}],
        [{"rename": {"path": "file"}}, {"audio": {}}],
        [{"rename": {"offset": "from"}}, {"audio": CUT | {"offset": "from"}}],
    ],
)
def test_a_manifest_is_cut_once_to_the_sample(project, steps):
    whole = decoded(write(project / "raw/a.wav", sound(0, seconds=3)).read_bytes())
    times = [(1, 0.5), (0, 1.0000625), (2.5, 0.53), (2.5, 0.6), (3, 1), (-1, 1), (1, 0)]
    rows = [{"path": "a.wav", "offset": o, "duration": d} for o, d in times]
    built = build_manifest(project, rows, steps)
    expected = [whole[16000:24000], whole[:16001], whole[40000:]]
    for row, values in zip(built, expected, strict=True):
        assert np.array_equal(decoded(row["audio"]), values)
    assert [reason.replace("'from'", "'offset'") for reason in reasons(project)] == [
        "bad piece: it ends at 3.1 s, past the end of its recording at 3 s",
        "bad piece: it ends at 4 s, past the end of its recording at 3 s",
        "bad piece: 'offset' is -1.0, which is no number of seconds from 0 up",
        "bad piece: it is empty, from 1 s to 1 s",
    ]


@pytest.mark.parametrize("step", [[], [{"audio": CUT}]])
def test_a_folders_table_cuts_too_and_so_do_exploded_lists(project, step):
    whole = decoded(write(project / "raw/a.wav", sound(0, seconds=1)).read_bytes())
    expected = [whole[8000:12000], whole[:1600]]
    write(project / "t.csv", "file,offset,duration\na.wav,0.5,0.25\na.wav,0,0.1\n")
    write(project / "a.jsonl", '{"path": "a.wav", "offset": [0.5, 0], "duration": [0.25, 0.1]}')
    table = {"files": "t.csv", "key": "file"}
    folder = {"format": "folder", "files": "raw", "media": "audio", "table": table}
    explode = [{"explode": ["offset", "duration"]}]
    for source, before, pieces in [
        (folder, [], expected[:1]),
        (folder | {"cut": "audio"}, [], expected[:1]),
        (folder | {"table": table | {"repeats": "list"}}, explode, expected),
        (
            {"format": "jsonl", "files": "a.jsonl", "load": {"audio": "raw/{path}"}},
            explode,
            expected,
        ),
        (folder | {"cut": []}, [], expected[:1] if step == [{"audio": CUT}] else [whole]),
    ]:
        project.config["allow_shrink"] = True
        steps = [*before, *step, {"select": ["audio"]}]
        project.configure(source=source, steps=steps, output={"format": "webdataset"}).build()
        for sample, values in zip(project.samples(), pieces, strict=True):
            assert np.array_equal(decoded(sample["wav"]), values)


def test_the_times_may_be_nested_fields(project):
    whole = decoded(write(project / "raw/a.wav", sound(0, seconds=1)).read_bytes())
    steps = [{"audio": {"offset": "span.at", "duration": "span.for"}}, {"select": ["audio"]}]
    (row,) = build_manifest(project, [{"path": "a.wav", "span": {"at": 0.5, "for": 0.25}}], steps)
    assert np.array_equal(decoded(row["audio"]), whole[8000:12000])


def test_cut_chooses_the_columns_and_pieces_come_from_archives(project):
    write_zip(project / "raw.zip", {"a.wav": sound(0, seconds=1)})
    rows = [{"path": path, "offset": 0.5, "duration": 0.25} for path in ("a.wav", "gone.wav")]
    source = {"load": dict.fromkeys(("audio", "voice"), "raw.zip/{path}"), "missing_files": "keep"}
    row, gone = build_manifest(project, rows, cut="audio", **source)
    assert (len(decoded(row["audio"])), row["voice"]["bytes"]) == (4000, sound(0, seconds=1))
    assert gone["audio"] is None
    assert build_manifest(project, rows, cut=[], **source)[0]["audio"] == sound(0, seconds=1)


def test_without_pyav_a_manifest_of_pieces_is_refused(project, monkeypatch):
    need_it = "audio.step", "audio.convert", "samples.ffmpeg"
    for name in [name for name in sys.modules if name.endswith(need_it)]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "av", None)
    write(project / "raw/a.wav", sound(0))
    rows = [{"path": "a.wav", "offset": 0, "duration": 0.05}]
    with pytest.raises(BuildError, match=r"(?s)pip install '\.\[media\]'.*`source\.cut: \[\]`"):
        build_manifest(project, rows)
    assert build_manifest(project, rows, cut=[])[0]["audio"] == sound(0)


def test_pieces_share_a_decode_in_any_order_and_threads_change_no_byte(
    project, tmp_path, monkeypatch
):
    samples, decode = [], Sound._decode

    def counted(sound, start):
        for first, block in decode(sound, start):
            samples.append(len(block))
            yield first, block

    monkeypatch.setattr(Sound, "_decode", counted)
    monkeypatch.setattr("shardwright.core.samples.columns.BATCH_BYTES", 50_000)
    names = ["a.mp3", "b.ogg", "c.flac", "d.wav"]
    rows = [{"path": name, "offset": at, "duration": 0.5} for name in names for at in range(20)]
    random.Random(0).shuffle(rows)
    other = Project(tmp_path / "other")
    files = {name: encoded(sweep(20), kind=name[2:]) for name in names}
    for each, threads in ((project, 1), (other, 3)):
        for name, data in files.items():
            write(each / "raw" / name, data)
        samples.clear()
        built = build_manifest(each, rows, threads=threads)
        assert [row["path"] for row in built] == [row["path"] for row in rows]
        assert sum(samples) < 1.1 * 4 * 20 * 16000
    assert project.checksums() == other.checksums()


@pytest.mark.parametrize("step", [{}, {"sample_rate": 8000}, {"mono": True, "format": "wav"}])
def test_processes_give_the_same_bytes_and_reasons(project, tmp_path, monkeypatch, step):
    monkeypatch.setattr("shardwright.steps.audio.step.BYTES_WORTH_PROCESSES", 0)
    stereo = np.stack([sweep(2), sweep(2)[::-1]], 1)
    files = [encoded(stereo, kind=kind) for kind in ("mp3", "ogg", "flac", "wav")]
    files += [files[0][:3000], None, b""]
    other = Project(tmp_path / "other")
    assert len(build(project, files, **step)) == 4
    monkeypatch.setattr(Sound, "_decode", None)  # but not in a new process
    build(other, files, threads=2, **step)
    assert project.checksums() == other.checksums()
    assert project.manifest()["counts"] == other.manifest()["counts"]


@pytest.mark.parametrize("kind", ["mp3", "ogg"])
def test_the_channels_of_a_lossy_file_stay_apart(project, kind):
    stereo = np.stack([sweep(0.3), np.zeros_like(sweep(0.3))], 1)
    (row,) = build(project, [encoded(stereo, kind=kind)], format="flac")
    values, _ = soundfile.read(io.BytesIO(row["audio"]))
    assert values.shape == stereo.shape
    assert np.corrcoef(values[:, 0], stereo[:, 0])[0, 1] > 0.95
    assert np.abs(values[:, 1]).max() < 0.05


def test_a_recording_is_never_in_memory(project):
    size = 300 << 20  # over the limit of a file that is loaded whole
    with write(project / "raw/a.wav", sound(0)[:40] + struct.pack("<I", size)).open("r+b") as file:
        file.truncate(44 + size)
    rows = [{"path": "a.wav", "offset": 9000, "duration": 1}]
    build_manifest(project, rows)
    tracemalloc.start()
    built = build_manifest(project, rows * 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ([len(decoded(row["audio"])) for row in built], peak < size / 3) == ([16000] * 2, True)


@pytest.mark.parametrize("frames", [3, 5])
def test_a_few_mp3_frames_before_junk_are_no_sound(frames):
    frame = b"\xff\xfb\x94\xc4".ljust(384, b"\0")  # 128 kbit/s at 48 kHz
    assert Sound(frame * 20).rate == 48000
    with pytest.raises(BadMedia, match="no readable header"):
        Sound(frame * frames + random.Random(0).randbytes(60_000))
