"""Reads ranges of files, with few system calls."""

import os
import resource
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

MOST_OPEN = 1 << 16
MOST_AHEAD = 1 << 19
"""More would not stay in the processor's cache."""
WIDEST_GAP = 1 << 13
"""So much costs no more to read and pass over than a system call does."""
MOST_TARGETS = os.sysconf("SC_IOV_MAX") // 2
"""Of one system call, which also needs a buffer for each gap."""


class OpenFiles(dict[str, BinaryIO]):
    """Files by their paths. Each is good until the next one is asked for.

    As many stay open as the system allows, since a shuffle returns to each many times.
    """

    def __init__(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = MOST_OPEN if hard < 0 else min(hard, MOST_OPEN)
        if 0 <= soft < wanted:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                soft = wanted
        self._room = MOST_OPEN if soft < 0 else soft * 3 // 4

    def __missing__(self, path: str) -> BinaryIO:
        if len(self) >= self._room:
            self.pop(next(iter(self))).close()
        self[path] = open(path, "rb", buffering=0)  # noqa: SIM115
        return self[path]

    def __del__(self) -> None:
        for file in self.values():
            file.close()


class RangeReader:
    """Reads ahead while short ranges follow each other, and further the longer they do."""

    def __init__(self) -> None:
        self._buffer = memoryview(b"")
        self._file: BinaryIO | None = None
        self._start = self._stop = 0
        """The range of the file that the buffer holds."""
        self._last_length = 0
        """Of the range for which it was filled."""

    def read(self, file: BinaryIO, offset: int, length: int) -> memoryview:
        """Return a range, as far as the file goes. It is good until the next call."""
        if file is not self._file or offset < self._start or offset + length > self._stop:
            length = self._fill(file, offset, length)
        start = offset - self._start
        return self._buffer[start : start + length]

    def _fill(self, file: BinaryIO, offset: int, length: int) -> int:
        """Read a range and what may be wanted next. Returns how much of the range there is."""
        follows = file is self._file and self._start <= offset <= self._stop + WIDEST_GAP
        # A range that ends past the buffer is read again, which only pays for short ones.
        short, self._last_length = max(length, self._last_length) <= MOST_AHEAD // 4, length
        ahead = min(2 * (self._stop - self._start), MOST_AHEAD) if follows and short else 0
        wanted, filled = max(length, ahead), 0
        if wanted > len(self._buffer):
            self._buffer = memoryview(bytearray(wanted))
        while filled < length:  # a network file system may give less than was asked for
            count = os.preadv(file.fileno(), [self._buffer[filled:wanted]], offset + filled)
            if not count:
                break
            filled += count
        self._file, self._start, self._stop = file, offset, offset + filled
        return min(length, filled)

    def pieces(self, file: BinaryIO, offset: int, length: int) -> Iterable[memoryview]:
        """As `read`, but a long range comes in pieces, each read when it is asked for."""
        if length <= MOST_AHEAD:
            return (self.read(file, offset, length),)
        stop = offset + length
        starts = range(offset, stop, MOST_AHEAD)
        return (self.read(file, start, min(MOST_AHEAD, stop - start)) for start in starts)


def scatter(file: BinaryIO, offsets: NDArray[np.int64], targets: list[memoryview]) -> None:
    """Read from each offset into its target, with one system call for a run of neighbours.

    A target may be left unfilled, so check what it holds.
    """
    gaps = np.diff(offsets) - np.fromiter(map(len, targets[:-1]), np.int64)
    ends_run = (gaps < 0) | (gaps > WIDEST_GAP)
    ends_run[MOST_TARGETS - 1 :: MOST_TARGETS] = True
    passed_over = memoryview(bytearray(WIDEST_GAP))
    buffers = [passed_over] * (2 * len(targets) - 1)
    buffers[::2], buffers[1::2] = targets, [passed_over[:gap] for gap in gaps.tolist()]
    for start, stop in pairwise([0, *(np.flatnonzero(ends_run) + 1), len(targets)]):
        os.preadv(file.fileno(), buffers[2 * start : 2 * stop - 1], offsets[start])
