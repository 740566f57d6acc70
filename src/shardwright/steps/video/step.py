"""The step `video`."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain

import pyarrow as pa

from shardwright.core.samples.containers import Data
from shardwright.core.samples.ffmpeg import check_size
from shardwright.core.samples.media import format_of
from shardwright.steps.clips import WHOLE, BadPiece, Clip, Span
from shardwright.steps.recordings import RecordingStep
from shardwright.steps.video.decode import TOLERANCE, Movie, Shown
from shardwright.steps.video.encode import encode
from shardwright.steps.video.settings import Video


class Timing:
    """Counts the frames that pass through it."""

    def __init__(self) -> None:
        self._frames = 0
        self.seconds = Fraction(0)

    def count(self, shown: Shown) -> Shown:
        self._frames += 1
        self.seconds += shown.end - shown.start
        return shown

    @property
    def rate(self) -> Fraction:
        return self._frames / self.seconds


class VideoStep(RecordingStep[Video]):
    measures = pa.schema(
        {"duration": pa.float64(), "fps": pa.float64(), "width": pa.int32(), "height": pa.int32()}
    )

    def extension(self, field: pa.Field) -> str | None:
        return "mp4" if self.cut or self.settings.resize or self.settings.fps else None

    def convert(self, data: Data, span: Span, extension: str | None) -> Clip:
        movie, fps = Movie(data), self.settings.fps
        rate = Fraction(fps).limit_denominator(1001) if fps else None
        fits = min(movie.size) <= (self.settings.resize or min(movie.size))
        is_mp4 = movie.format == "mov" and format_of(data[:64]) != "mov"
        if span == WHOLE and fits and (is_mp4 or not extension) and rate in (None, movie.rate):
            timing = Timing()
            for shown in movie.frames(span):
                timing.count(shown)
            if rate in (None, timing.rate):
                check_size(len(data))
                deque(movie.sound(Fraction(0), timing.seconds) if movie.has_sound else (), 0)
                return _clip(data[:], timing, movie.size, movie)

        frames = movie.frames(span)
        first = next(frames, None)
        if first is None:
            raise BadPiece("no frame starts within it")
        frames = chain([first], frames)
        if rate:
            frames = _at_rate(frames, rate)
        timing, size = Timing(), self._size(movie)
        data = encode(movie, map(timing.count, frames), size, rate or movie.rate, self.settings.crf)
        return _clip(data, timing, size, movie)

    def _size(self, movie: Movie) -> tuple[int, int]:
        """Return the size to encode: of square pixels, and even, as H.264's 4:2:0 must be."""
        width, height = movie.size[0] * movie.pixel_aspect, Fraction(movie.size[1])
        shorter = min(width, height)
        if self.settings.resize and shorter > self.settings.resize:
            scale = self.settings.resize // 2 * 2 / shorter
            return max(2, 2 * round(width * scale / 2)), max(2, 2 * round(height * scale / 2))
        return max(2, width // 2 * 2), max(2, height // 2 * 2)


def _at_rate(frames: Iterable[Shown], rate: Fraction) -> Iterator[Shown]:
    """Yield, for each tick of the new rate, the frame that is shown then. The last tick is left
    out if less than half of it is covered."""
    tick, ticks, end = None, 0, Fraction(0)
    for frame, start, end in frames:
        time = tick.end if tick else start
        while time < end - TOLERANCE or tick is None:
            if tick:
                yield tick
            tick, ticks = Shown(frame, time, time + 1 / rate), ticks + 1
            time = tick.end
    if tick and (ticks == 1 or end >= (tick.start + tick.end) / 2):
        yield tick


def _clip(data: bytes | memoryview, timing: Timing, size: tuple[int, int], movie: Movie) -> Clip:
    upright = size[::-1] if movie.turn.transpose else size
    return Clip(data, (float(timing.seconds), float(timing.rate), *upright))
