"""Decodes a sound file to blocks of floats, with a row for each sample and 1 as full scale."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from shardwright.core.samples.containers import BadMedia, Data, read, wav_data
from shardwright.core.samples.ffmpeg import check_length, open_media, prepare_decoder, stated_end
from shardwright.steps.audio.mp3 import is_plainly_mp3, runs_of_frames

Block = NDArray[np.float32]

BLOCK_SAMPLES = 1 << 16
LONGEST_GAP = 0.2
"""In seconds. Smaller steps between timestamps come from rounding and from a recorder's jitter."""
CLOCK_DRIFT = 0.001
"""By what share a sound card and the clock that stamps its samples may differ."""
LARGEST_VALUE = 1e30
"""Resampling a larger one may overflow."""
SEEKABLE = ("wav", "w64", "aiff", "au", "nistsphere", "flac")
"""In these a seek is exact to the sample, if they hold PCM or FLAC."""
STATES_LENGTH = ("flac", "mov", "ogg", "caf", "wv", "ape", "tta")
"""Any other format's length may be FFmpeg's guess."""


class Sound:
    """A file's first sound track. Only its header is read at first."""

    def __init__(self, data: Data) -> None:
        self.data = data
        head = read(data, 0, 12)
        if head.startswith(b"RIFX"):
            raise BadMedia("it is a big-endian WAV, which FFmpeg misreads. Convert it with `sox`")
        wav = wav_data(data) if head[8:] == b"WAVE" else None
        self._options = {"ignore_length": "1"} if wav and wav.understated else {}
        kind = "mp3" if is_plainly_mp3(data) else None
        with open_media(data, options=self._options, kind=kind) as container:
            stream = _track(container)
            self.format = container.format.name.partition(",")[0]
            self.codec = stream.codec_context.codec.canonical_name
            self.rate: int = stream.sample_rate
            self.channels: int = stream.channels
            self._layout = stream.layout
            if not self.rate or not self.channels or (wav and not (wav.size or wav.understated)):
                raise BadMedia("it has a header, but no sound")
            is_pcm = self.codec.startswith("pcm_")
            is_deep = stream.format.bytes > 2 and (is_pcm or stream.codec_context.codec.lossless)
            self.bits = 24 if is_deep else 16
            self.can_seek = self.format in SEEKABLE and (is_pcm or self.codec == "flac")
            self.length: int | None = None
            """In samples, where the header can be believed."""
            is_stated = (self.can_seek or self.format in STATES_LENGTH) and not self._options
            if is_stated and stream.duration and stream.time_base:
                self.length = round(stream.duration * stream.time_base * self.rate)
            elif end := stated_end(container, stream):
                start = (stream.start_time or 0) * (stream.time_base or 0)
                self.length = round((end - start) * self.rate)
            check_length((self.length or 0) / self.rate)
        # FFmpeg trims too much from Vorbis that fits in one page, so short files are trimmed here.
        is_short = self.format == "ogg" and self.length and len(data) < 1 << 17
        self._trims = bool(is_short) and bytes(data[:]).count(b"\1vorbis") == 1
        self.hides_length = bool(self._options) or (self.format == "flac" and not self.length)
        """Whether other readers would find too little of it."""

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        """Yield the samples from `start` up to `stop`, or as many of them as there are."""
        place = 0
        if self._trims and self.length:
            stop = min(stop or self.length, self.length)
        for first, block in self._decode(start if self.can_seek else 0):
            place = first + len(block)
            check_length(place / self.rate)
            block = block[max(start - first, 0) : None if stop is None else max(stop - first, 0)]
            if not np.abs(block).max(initial=0) < LARGEST_VALUE:
                raise BadMedia("it holds values that are not finite")
            if len(block):
                yield block
            if stop is not None and place >= stop:
                return
        slack = 0 if self.format == "flac" else LONGEST_GAP * self.rate + CLOCK_DRIFT * place
        if self.length and place + slack < self.length:
            raise BadMedia(
                f"cut off or damaged: it has {place / self.rate:g} s of {self.length / self.rate:g}"
            )

    def _decode(self, start: int) -> Iterator[tuple[int, Block]]:
        """Yield blocks, from `start` or before it, each with the number of its first sample."""
        is_mp3 = self.format == self.codec == "mp3"
        place = None if start else 0
        for run in runs_of_frames(self.data) if is_mp3 else [(0, len(self.data))]:
            with open_media(self.data, *run, self._options, self.format) as container:
                stream = _track(container)
                if start and not _seek(container, stream, start):
                    yield from self._decode(0)
                    return
                frames = _without_gaps(self._frames(container, stream))
                for frame in self._as_floats(frames):
                    if place is None:
                        place = round((frame.time or 0) * self.rate)
                        if place > start:
                            raise BadMedia(f"damaged before {place / self.rate:.2f} s")
                    values = cast(Block, frame.to_ndarray())
                    is_planar = frame.format.is_planar
                    yield place, values.T if is_planar else values.reshape(-1, self.channels)
                    place += frame.samples

    def _frames(self, container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
        packets = container.demux(stream)
        for packet in _numbered_in_turn(packets) if self.format == "flac" else packets:
            is_trimmed = self._trims and packet.has_sidedata("skip_samples")
            yield from stream.decode(av.Packet(bytes(packet)) if is_trimmed else packet)

    def _as_floats(self, frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
        """Gather frames into blocks. Joined files may change their rate or channels midway."""
        size = min(BLOCK_SAMPLES, self.rate)
        runs = groupby(frames, attrgetter("sample_rate", "layout", "format.name"))
        for (_, _, kind), alike in runs:
            # Lossy codecs give planes of floats, which then need no conversion. PyAV misreads
            # a frame of many planes.
            goal = "fltp" if kind == "fltp" and self.channels <= 2 else "flt"
            resampler = av.AudioResampler(goal, self._layout, self.rate, threads=1)
            for frame in chain(_joined(alike, size), [None]):
                yield from resampler.resample(frame)


def _joined(frames: Iterable[av.AudioFrame], size: int) -> Iterator[av.AudioFrame]:
    """Join frames of one kind to at least `size` samples, as each call of a resampler is slow."""
    fifo = av.AudioFifo()
    for frame in frames:
        if not fifo.samples:
            start = frame.pts, frame.time_base
        frame.pts = None  # or the queue would want it to follow on to the sample
        fifo.write(frame)
        if fifo.samples >= size:
            yield _emptied(fifo, *start)
    if fifo.samples:
        yield _emptied(fifo, *start)


def _emptied(fifo: av.AudioFifo, pts: int | None, time_base: Fraction | None) -> av.AudioFrame:
    frame = cast(av.AudioFrame, fifo.read())
    if time_base:
        frame.pts, frame.time_base = pts, time_base
    return frame


def _track(container: InputContainer) -> av.AudioStream:
    if not container.streams.audio:
        raise BadMedia("it has no sound track")
    prepare_decoder(container.streams.audio[0])
    return container.streams.audio[0]


def _seek(container: InputContainer, stream: av.AudioStream, sample: int) -> bool:
    try:
        container.seek(sample, stream=stream)  # their timestamps count samples
    except av.FFmpegError:
        return False
    return True


def _numbered_in_turn(packets: Iterable["av.Packet[Any]"]) -> Iterator["av.Packet[Any]"]:
    """Pass FLAC frames on, and raise where one is missing. FFmpeg's timestamps hide that.

    A frame's header holds its number, or that of its first sample, coded as UTF-8 is.
    """
    expected = None
    for packet in packets:
        if packet.size > 4:
            head = bytes(memoryview(packet)[:11])
            length = max(1, 8 - (head[4] ^ 0xFF).bit_length())
            number = head[4] & (0x7F if length == 1 else 0x7F >> length)
            for byte in head[5 : 4 + length]:
                number = number << 6 | byte & 0x3F
            if expected is not None and number > expected:
                raise BadMedia(f"damaged: frames are missing before byte {packet.pos or 0:,}")
            expected = number + ((packet.duration or 0) if head[1] & 1 else 1)
        yield packet


def _without_gaps(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Pass frames on, and raise where their times show that some are missing."""
    expected = None
    for frame in frames:
        time = frame.time
        if time is not None and expected is not None and time > expected + LONGEST_GAP:
            raise BadMedia(f"damaged: {time - expected:.2f} s are missing at {expected:.2f} s")
        expected = None if time is None else time + frame.samples / frame.sample_rate
        yield frame
