"""One sound or video file, or a piece of it, on its way through a step.

Worker processes import this, and start sooner as it needs neither Arrow nor the config.
"""

import gc
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from shardwright.core.samples.containers import BadMedia, Data, check_container

OVERRUN = 0.05
"""By how many seconds a piece may pass its recording's end, since manifests round their times."""
COLLECT_EVERY = 16
"""Files. PyAV's objects refer to each other, and hold over a megabyte a file until collected."""


class Span(NamedTuple):
    """A piece of a recording, in seconds. Without an `end` it goes on to the recording's."""

    start: float = 0
    end: float | None = None

    def check_within(self, seconds: float) -> None:
        if self.start >= seconds or (self.end or 0) > seconds + OVERRUN:
            edge = f"ends at {self.end:g}" if self.end else f"starts at {self.start:g}"
            raise BadPiece(f"it {edge} s, past the end of its recording at {seconds:g} s")


WHOLE = Span()


class BadPiece(BadMedia):
    def reason(self, medium: str) -> str:
        return f"bad piece: {self}"


class Clip(NamedTuple):
    data: bytes | memoryview
    measures: tuple[float, ...]
    warning: str | None = None


class Task(NamedTuple):
    data: Data | BadMedia | None
    span: Span
    extension: str | None


Result = Clip | BadMedia | None
Convert = Callable[[Data, Span, str | None], Clip]
"""Converts one file, or raises `BadMedia`. Several threads call it at once."""

_files_seen = count(1)


def attempt(convert: Convert, medium: str, task: Task) -> Result:
    if task.data is None or isinstance(task.data, BadMedia):
        return task.data
    if next(_files_seen) % COLLECT_EVERY == 0:
        gc.collect()
    try:
        check_container(task.data, medium)
        return convert(task.data, task.span, task.extension)
    except BadMedia as error:
        return type(error)(*error.args)  # without the frames that its traceback holds
