"""Encodes blocks of floats as WAV or FLAC."""

import io
import wave
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from shardwright.core.samples.containers import TooLarge
from shardwright.core.samples.ffmpeg import check_size, create_media
from shardwright.steps.audio.decode import Block

FLAC_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")
FLAC_FASTEST_RATE = 655_350


class Encoding(NamedTuple):
    extension: str
    rate: int
    channels: int
    bits: int


class Encoded(NamedTuple):
    data: bytes
    samples: int
    peak: float
    """Of the values before they were clipped to full scale."""


def encode(blocks: Iterable[Block], encoding: Encoding) -> Encoded:
    file, samples, peak = io.BytesIO(), 0, 0.0
    full = 1 << encoding.bits - 1

    def levels() -> Iterator[NDArray[np.int32]]:
        nonlocal samples, peak
        for block in filter(len, blocks):
            samples, peak = samples + len(block), max(peak, float(np.abs(block).max()))
            yield np.rint(block.clip(-1, 1) * full).clip(max=full - 1).astype("<i4")
            check_size(file.tell())

    write = _write_wav if encoding.extension == "wav" else _write_flac
    write(file, levels(), encoding)
    return Encoded(file.getvalue(), samples, peak)


def _write_wav(file: io.BytesIO, blocks: Iterable[NDArray[np.int32]], encoding: Encoding) -> None:
    """Write the plain header, which unlike FFmpeg's extensible one every reader takes."""
    width = encoding.bits // 8
    with wave.open(file, "wb") as out:
        out.setparams((encoding.channels, width, encoding.rate, 0, "NONE", ""))
        for block in blocks:
            out.writeframes(block.reshape(-1, 1).view(np.uint8)[:, :width].tobytes())


def _write_flac(file: io.BytesIO, blocks: Iterable[NDArray[np.int32]], encoding: Encoding) -> None:
    if encoding.channels > len(FLAC_LAYOUTS) or encoding.rate > FLAC_FASTEST_RATE:
        raise TooLarge(
            f"{encoding.channels} channels at {encoding.rate:,} Hz do not fit FLAC. "
            "Set `format: wav`"
        )
    layout = FLAC_LAYOUTS[encoding.channels - 1]
    sample_format = "s16" if encoding.bits == 16 else "s32"
    with create_media(file, "flac", metadata_header_padding="0") as container:
        stream = container.add_stream("flac", encoding.rate, layout=layout, format=sample_format)
        stream.codec_context.thread_count = 1
        for block in blocks:
            values = block.astype(np.int16) if encoding.bits == 16 else block << 8
            frame = av.AudioFrame.from_ndarray(values.reshape(1, -1), sample_format, layout)
            frame.sample_rate = encoding.rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
