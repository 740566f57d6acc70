"""The step `video`, and the quick check that a video gets without it."""

import json

import numpy as np
import pytest

from support.inputs import sound, write
from support.media import encoded, ffmpeg, frames_of, needs_ffmpeg, sounds_of, sweep
from support.project import Project

pytestmark = needs_ffmpeg

MEASURES = ("duration", "fps", "width", "height")
ENCODERS = {
    "a.mp4": "-g 20 -pix_fmt yuv420p -colorspace bt709",
    "fast.mp4": "-g 20 -x264-params open-gop=1 -movflags faststart",
    "a.webm": "-g 20 -deadline realtime -cpu-used 8",
    "live.mkv": "-g 20 -live 1",
    "a.avi": "-c:a pcm_s16le -q:v 2",
    "a.ts": "-c:v libx264 -g 20 -c:a aac",
    "a.flv": "-c:v libx264 -c:a aac",
    "a.mov": "-c:v mjpeg -q:v 2 -pix_fmt yuvj422p",
}


@pytest.fixture(scope="module")
def videos():
    """3 s of 96x64 at 30 frames a second, with sound."""
    return ffmpeg(["-f lavfi -i testsrc2=s=96x64:r=30:d=3", encoded(sweep(3))], ENCODERS)


def build(project, files, rows=None, step=None, threads=1):
    for name, data in files.items():
        write(project / "raw" / name, data)
    rows = rows or [{"path": name} for name in files]
    write(project / "m.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    project.configure(
        source={"format": "jsonl", "files": "m.jsonl", "load": {"video": "raw/{path}"}},
        steps=[] if step is None else [{"video": step}],
        output={"format": "parquet"},
        max_rejected=1,
    ).build(threads=threads)
    return [row | {"video": row["video"]["bytes"]} for row in project.rows()]


def measures(row):
    return tuple(row[name] for name in MEASURES)


def numbers(frames, among):
    """The number of the frame that each is most like, which must be close."""
    errors = np.array([np.abs(among - frame).mean(axis=(1, 2, 3)) for frame in frames])
    assert errors.min(axis=1).max() < 8
    return errors.argmin(axis=1).tolist()


@pytest.mark.parametrize("step", [None, {}])
def test_whole_files_keep_their_bytes_and_others_are_rejected(project, videos, step):
    halves = {f"half-{name}": data[: len(data) // 2 + 7] for name, data in videos.items()}
    built = build(project, videos | halves | {"zeros.mp4": bytes(3000)}, step=step)
    assert [row["video"] for row in built] == list(videos.values())
    *cut, zeros = (row["reason"] for row in project.dropped())
    assert all(reason.startswith("bad video: cut off") for reason in cut)
    assert zeros.startswith("bad video: no known format")
    if step is not None:
        assert {measures(row) for row in built} == {(3, 30, 96, 64)}


def test_what_only_decoding_shows_is_rejected(project, videos):
    data = videos["fast.mp4"]
    files = {
        "good.mp4": data,
        "stopped.mp4": data[:-9000] + bytes(9000),
        "stopped.avi": videos["a.avi"][:-50_000] + bytes(50_000),
        "sound.mp4": ffmpeg([sound(0)], {"a.mp4": ""})["a.mp4"],
    }
    assert len(build(project, files, step={})) == 1
    *damaged, silent = (row["reason"] for row in project.dropped())
    assert all("damaged" in reason for reason in damaged)
    assert silent == "bad video: it has no video track"


def test_a_frame_past_the_limit_is_refused(project, videos):
    header = b"YUV4MPEG2 W%d H%d F30:1 C420\nFRAME\n"
    files = {f"{side}.mkv": header % (side, side) + bytes(999) for side in (8000, 16000)}
    assert len(build(project, files | {"a.mp4": videos["a.mp4"]}, step={})) == 1
    assert [row["reason"] for row in project.dropped()] == [
        f"video too large: {side}x{side} is over 35,389,440 pixels a frame"
        for side in (8000, 16000)
    ]


def test_pieces_are_cut_to_the_frame_with_their_sound(project, videos):
    rows = [{"path": name, "from": 1.5, "to": 2.1} for name in videos]
    rows += [{"path": "a.mp4", "from": 2.9, "to": end} for end in (None, 3.2)]
    built = build(project, videos, rows, {"start": "from", "end": "to"}, threads=2)
    assert [measures(row) for row in built] == [(0.6, 30, 96, 64)] * len(videos) + [
        (0.1, 30, 96, 64)
    ]
    assert "past the end of its recording at 3 s" in project.dropped()[0]["reason"]
    pieces = [row["video"] for row in built[:-1]]
    whole = frames_of(list(videos.values()), 96, 64)
    for frames, among in zip(frames_of(pieces, 96, 64), whole, strict=True):
        assert numbers(frames, among) == list(range(45, 63))
    for name, samples in zip(videos, sounds_of(pieces, "-ar 16000"), strict=True):
        start = np.correlate(sweep(3)[20000:37000], samples[:9000]).argmax() + 20000
        assert abs(start - 24000) <= (0 if name.endswith("mp4") else 120), name
        assert 9600 <= len(samples) <= 9600 + 1024


def test_offset_and_duration_cut_a_video_unasked(project, videos):
    files = {"a.webm": videos["a.webm"]}
    (row,) = build(project, files, [{"path": "a.webm", "offset": 1, "duration": 0.2}])
    piece, whole = frames_of([row["video"], files["a.webm"]], 96, 64)
    assert numbers(piece, whole) == list(range(30, 36))


def test_it_resizes_retimes_and_turns_upright_on_any_threads(project, videos, tmp_path):
    turns = {f"{angle}.mp4": f"-c copy -metadata:s:v rotate={angle}" for angle in (90, 180, 270)}
    files = ffmpeg([videos["a.mp4"]], turns)
    step, other = {"resize": 48, "fps": 10}, Project(tmp_path / "other")
    built = build(project, files, step=step)
    for row, data in zip(built, files.values(), strict=True):
        size = row["width"], row["height"]
        frames, among = frames_of([row["video"], data], *size)
        assert (row["duration"], row["fps"], sorted(size)) == (3, 10, [48, 72])
        assert numbers(frames, among) == list(range(0, 90, 3))
    build(other, files, step=step, threads=3)
    assert project.checksums() == other.checksums()
    again = build(Project(tmp_path / "again"), {"a.mp4": built[0]["video"]}, step=step)
    assert again[0]["video"] == built[0]["video"]
