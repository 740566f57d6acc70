"""Decodes the frames of a video, or of a piece of it, with the times at which they are shown."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, dropwhile
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from shardwright.core.samples.containers import BadMedia, Data, TooLarge
from shardwright.core.samples.ffmpeg import (
    MAX_FRAME_PIXELS,
    check_length,
    open_media,
    prepare_decoder,
    stated_end,
)
from shardwright.steps.clips import Span

TOLERANCE = Fraction(1, 1000)
"""Matroska rounds times to milliseconds, and so do manifests."""
SEEK_MARGINS = (0, 2, 15)
"""In seconds. A seek in a file without an index may land too late, and is then tried earlier."""
SOUND_MARGIN = 1
"""A sound decoder starts so many seconds early, as it needs what came before."""
STATES_LENGTH = ("mov", "matroska", "avi")


class Shown(NamedTuple):
    frame: av.VideoFrame
    start: Fraction
    """In seconds from the video's first frame."""
    end: Fraction


class Turn(NamedTuple):
    """What a player does to the stored pixels, in this order."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False


class Movie:
    """A file's first video track. Only its first frame is decoded at first."""

    def __init__(self, data: Data) -> None:
        self.data = data
        with open_media(data) as container:
            stream = _track(container)
            self.format = container.format.name.partition(",")[0]
            _check_frame_size(stream.width, stream.height)
            if self.format in STATES_LENGTH:
                check_length((container.duration or 0) / av.time_base)
            first = next(_decode(container, stream), None)
            if first is None:
                raise BadMedia("it has a header, but no frame that can be decoded")
            self.time_base = Fraction(stream.time_base or TOLERANCE)
            stated = stream.average_rate if self.format == "matroska" else None
            self.rate = Fraction(stated or stream.guessed_rate or stream.average_rate or 25)
            """Nominal: the frames may come at other times."""
            self._has_times = first.best_effort_timestamp is not None
            self.origin = (first.best_effort_timestamp or 0) * self.time_base
            """The time of the first frame, on the clock that the sound track shares."""
            self.turn = _turn(first)
            self.pixel_aspect = Fraction(stream.sample_aspect_ratio or 1)
            self.size = first.width, first.height
            """As stored."""
            self.has_sound = bool(container.streams.audio)
            self._stated_end = stated_end(container, stream)

    def frames(self, span: Span) -> Iterator[Shown]:
        """Yield the frames that start within the span, and one that stands still into it."""
        start, step = self._unrounded(Fraction(span.start)), 1 / self.rate
        end = None if span.end is None else self._unrounded(Fraction(span.end))
        last = Fraction(0)
        for frame, time, last in self._shown(start):
            if end is not None and time >= end - TOLERANCE:
                return
            if time < start - TOLERANCE:
                if last <= start + step + TOLERANCE:
                    continue
                time = start
            yield Shown(frame, time, last if end is None else min(last, max(end, time + step)))
        if self.origin + last < self._stated_end - 2 * step:
            raise BadMedia(f"damaged: it has {float(last):g} s of {self._stated_end:g}")
        span.check_within(float(last))

    def sound(self, start: Fraction, end: Fraction) -> Iterator[av.AudioFrame]:
        """Yield the sound between two times, and a little around them."""
        with open_media(self.data) as container:
            track = container.streams.audio[0]
            prepare_decoder(track)
            if start > SOUND_MARGIN:
                with suppress(av.FFmpegError):
                    container.seek(int((self.origin + start - SOUND_MARGIN) * av.time_base))
            for number, packet in enumerate(container.demux(track)):
                if (packet.pts or 0) * packet.time_base > self.origin + end + SOUND_MARGIN:
                    return
                try:
                    yield from packet.decode()
                except av.InvalidDataError:
                    if number > 1:  # a stream may be entered within a frame
                        raise BadMedia("its sound track is damaged") from None

    def _shown(self, start: Fraction) -> Iterator[Shown]:
        """Yield frames, from `start` or before it. Each lasts until the next."""
        held, since = None, Fraction(0)
        for frame in self._from(start):
            time = self._time(frame)
            if held is not None:
                if time is None or time <= since:
                    time = since + 1 / self.rate
                yield Shown(held, since, time)
            held, since = frame, time or Fraction(0)
            check_length(float(since))
            _check_frame_size(frame.width, frame.height)
            if frame.is_corrupt:
                raise BadMedia(f"damaged at {float(since):.2f} s")
        if held is not None:
            length = self._unrounded(held.duration * self.time_base)
            yield Shown(held, since, since + max(length, 1 / self.rate))

    def _from(self, start: Fraction) -> Iterator[av.VideoFrame]:
        for margin in SEEK_MARGINS:
            if not self._has_times or start <= margin:
                break
            with open_media(self.data) as container:
                stream, first = _track(container), None
                frames = dropwhile(lambda frame: not frame.key_frame, _decode(container, stream))
                with suppress(av.FFmpegError):
                    goal = (self.origin + start - margin) / self.time_base
                    container.seek(min(int(goal), 1 << 62), stream=stream)
                    first = next(frames, None)
                time = None if first is None else self._time(first)
                if first is not None and time is not None and time <= start + TOLERANCE:
                    yield from chain([first], frames)
                    return
        with open_media(self.data) as container:
            yield from _decode(container, _track(container))

    def _time(self, frame: av.VideoFrame) -> Fraction | None:
        if frame.best_effort_timestamp is None or not self._has_times:
            return None
        return self._unrounded(frame.best_effort_timestamp * self.time_base - self.origin)

    def _unrounded(self, seconds: Fraction) -> Fraction:
        """Take a time that is all but a whole number of frames for just that."""
        exact = round(seconds * self.rate) / self.rate
        return exact if abs(exact - seconds) <= TOLERANCE else seconds


def _track(container: InputContainer) -> av.VideoStream:
    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic:
            prepare_decoder(stream)
            return stream
    raise BadMedia("it has no video track")


def _decode(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    for packet in dropwhile(lambda packet: not packet.is_keyframe, container.demux(stream)):
        if packet.is_corrupt:
            raise BadMedia("cut off or damaged within a frame")
        yield from packet.decode()


def _check_frame_size(width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise TooLarge(f"{width}x{height} is over {MAX_FRAME_PIXELS:,} pixels a frame")


def _turn(frame: av.VideoFrame) -> Turn:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Turn()
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return Turn(True, b < 0, c < 0) if abs(b) > abs(a) else Turn(False, d < 0, a < 0)
