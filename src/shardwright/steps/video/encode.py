"""Encodes frames as H.264 in MP4, with the sound that goes with them."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from typing import cast

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from shardwright.core.samples.containers import TooLarge
from shardwright.core.samples.ffmpeg import check_size, create_media, open_media, prepare_decoder
from shardwright.steps.video.decode import Movie, Shown, Turn

X264 = {"preset": "veryfast", "x264-params": "threads=1:cpu-independent=1"}
"""Its bytes would otherwise depend on the number of threads, and on the CPU."""
X264_LONGEST_SIDE = 16384
SCALING = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.BITEXACT
AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)


def encode(
    movie: Movie, frames: Iterable[Shown], size: tuple[int, int], rate: Fraction, crf: int
) -> bytes:
    """Encode at least one frame. `size` is that of the frames before they are turned upright."""
    if max(size) > X264_LONGEST_SIDE:
        raise TooLarge(f"a side of {max(size):,} pixels does not fit H.264. Set `resize`")
    file, scaler = io.BytesIO(), VideoReformatter()
    time_base = Fraction(1, rate.numerator * max(1, 30_000 // rate.numerator))
    with create_media(file, "mp4") as container:
        stream = container.add_stream("libx264", rate, X264 | {"crf": str(crf)})
        stream.width, stream.height = size[::-1] if movie.turn.transpose else size
        stream.time_base = stream.codec_context.time_base = time_base
        stream.pix_fmt, stream.thread_count = "yuv420p", 1
        sound = _add_sound(movie, container) if movie.has_sound else None
        start, tick, end = None, -1, Fraction(0)
        for shown in frames:
            frame = _scaled(shown.frame, size, scaler)
            if start is None:
                start = shown.start
                for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
                    setattr(stream.codec_context, tag, getattr(frame, tag))
            frame = _turned(frame, movie.turn)
            tick, end = max(tick + 1, round((shown.start - start) / time_base)), shown.end
            frame.pts, frame.time_base, frame.pict_type = tick, time_base, PictureType.NONE
            frame.duration = max(1, round((end - start) / time_base) - tick)
            container.mux(stream.encode(frame))
            check_size(file.tell())
        container.mux(stream.encode(None))
        if sound and start is not None:
            for samples in chain(_sound_frames(movie, start, end, sound), [None]):
                container.mux(sound.encode(samples))
                check_size(file.tell())
    return file.getvalue()


def _scaled(frame: av.VideoFrame, size: tuple[int, int], scaler: VideoReformatter) -> av.VideoFrame:
    is_rgb = frame.format.is_rgb or frame.format.has_palette
    return scaler.reformat(
        frame,
        *size,
        "yuv420p",
        dst_colorspace=Colorspace.ITU601 if is_rgb else None,
        src_color_range=frame.color_range,
        dst_color_range=ColorRange.MPEG,
        interpolation=SCALING,
        threads=1,
    )


def _turned(frame: av.VideoFrame, turn: Turn) -> av.VideoFrame:
    if not any(turn):
        return frame
    width, height = frame.width, frame.height
    luma, chroma = np.split(frame.to_ndarray().ravel(), [width * height])
    planes = [luma.reshape(height, width), *chroma.reshape(2, height // 2, width // 2)]
    planes = [plane.T if turn.transpose else plane for plane in planes]
    rows, columns = (-1 if flip else 1 for flip in (turn.flip_rows, turn.flip_columns))
    flat = np.concatenate([plane[::rows, ::columns].ravel() for plane in planes]).view(np.uint8)
    return av.VideoFrame.from_ndarray(flat.reshape(-1, planes[0].shape[1]), "yuv420p")


def _add_sound(movie: Movie, container: OutputContainer) -> av.AudioStream:
    with open_media(movie.data) as source:
        track = source.streams.audio[0]
        prepare_decoder(track)
        rate = track.sample_rate if track.sample_rate in AAC_RATES else AAC_RATES[-1]
        stream = container.add_stream(
            "aac", rate, layout="mono" if track.channels == 1 else "stereo"
        )
    stream.codec_context.thread_count = 1
    stream.codec_context.flags |= av.codec.context.Flags.bitexact
    return stream


def _sound_frames(
    movie: Movie, start: Fraction, end: Fraction, goal: av.AudioStream
) -> Iterator[av.AudioFrame]:
    """Yield the sound between two times, with silence where its timestamps leave a gap."""
    frames = movie.sound(start, end)
    first = next(frames, None)
    if first is None:
        return
    graph = _trimmer(first, movie.origin + start, movie.origin + end, goal)
    with suppress(av.EOFError):  # the graph has all that it needs
        for frame in chain([first], frames, [None]):
            graph.push(frame)
            with suppress(av.BlockingIOError):
                while True:
                    yield cast(av.AudioFrame, graph.pull())


def _trimmer(
    like: av.AudioFrame, start: Fraction, end: Fraction, goal: av.AudioStream
) -> av.filter.Graph:
    graph = av.filter.Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add_abuffer(
            None, like.sample_rate, like.format, like.layout, time_base=like.time_base
        ),
        graph.add("atrim", start=f"{float(start):.6f}", end=f"{float(end):.6f}"),
        graph.add("asetpts", f"PTS-({float(start):.6f})/TB"),
        graph.add("aresample", f"{goal.sample_rate}:async=1:first_pts=0"),
        graph.add("aformat", sample_fmts="fltp", channel_layouts=goal.layout.name),
        graph.add("abuffersink"),
    ).configure()
    return graph
