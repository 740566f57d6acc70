"""Cuts, mixes, resamples and encodes one sound file."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import soxr
from xxhash import xxh3_128_digest

from shardwright.core.samples.containers import BadMedia, Data, FileBytes
from shardwright.core.samples.ffmpeg import check_size
from shardwright.steps.audio.decode import Block, Sound
from shardwright.steps.audio.encode import Encoding, encode
from shardwright.steps.audio.spools import Spools
from shardwright.steps.clips import WHOLE, BadPiece, Clip, Span

MADE_QUIETER = "{n} <sound|sounds> went past full scale, and <was|were> made quieter to fit."


class Converter:
    def __init__(self, sample_rate: int | None, mono: bool) -> None:
        self.sample_rate, self.mono = sample_rate, mono
        self._spools = Spools()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets spools of its own."""
        return Converter, (self.sample_rate, self.mono)

    def __call__(self, data: Data, span: Span, extension: str | None) -> Clip:
        sound = Sound(data)
        own = Encoding(sound.format, sound.rate, sound.channels, sound.bits)
        goal = own._replace(
            extension=extension or sound.format,
            rate=self.sample_rate or sound.rate,
            channels=1 if self.mono else sound.channels,
        )
        start = round(span.start * sound.rate)
        stop = None if span.end is None else start + round((span.end - span.start) * sound.rate)
        if sound.can_seek and sound.length:
            span.check_within(sound.length / sound.rate)
            if start == 0 and stop is not None and stop >= sound.length:
                span, stop = WHOLE, None
            if goal.extension == "wav":
                seconds = ((stop or sound.length) - start) / sound.rate
                check_size(seconds * goal.rate * goal.channels * goal.bits / 8)

        if span == WHOLE and goal == own and not sound.hides_length:
            check_size(len(data))
            samples = sum(map(len, sound.blocks()))
            clip = Clip(data[:], (samples / sound.rate,))
        elif span == WHOLE or (sound.can_seek and sound.length):
            clip = _encode(lambda: self._mixed(sound.blocks(start, stop)), sound.rate, goal)
        else:
            key = data.path if isinstance(data, FileBytes) else xxh3_128_digest(data)
            spool = self._spools.get(key, lambda: self._mixed(sound.blocks()))
            span.check_within(spool.length / sound.rate)
            clip = _encode(lambda: spool.blocks(start, stop), sound.rate, goal)
        if clip.measures[0]:
            return clip
        if span == WHOLE:
            raise BadMedia("it has a header, but no sound")
        raise BadPiece("it is shorter than one sample")

    def _mixed(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            channels = block.shape[1]
            if self.mono and channels > 1:
                # Column by column is several times quicker than `mean`.
                block = reduce(np.add, np.hsplit(block, channels)) / channels
            yield block


def _encode(blocks: Callable[[], Iterable[Block]], rate: int, goal: Encoding) -> Clip:
    """Encode sound. If it would be clipped, do so again with its peak at full scale."""
    encoded, warning = encode(_resampled(blocks(), rate, goal), goal), None
    if encoded.peak > 1:
        peak, warning = encoded.peak, MADE_QUIETER
        encoded = encode((block / peak for block in _resampled(blocks(), rate, goal)), goal)
    return Clip(encoded.data, (encoded.samples / goal.rate,), warning)


def _resampled(blocks: Iterable[Block], rate: int, goal: Encoding) -> Iterator[Block]:
    if rate == goal.rate:
        yield from blocks
        return
    stream = soxr.ResampleStream(rate, goal.rate, goal.channels)
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.empty((0, goal.channels), np.float32), last=True)
