"""Reads ranges of files, with few system calls."""

import os
import resource
from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO

MOST_OPEN = 1 << 16
MOST_AHEAD = 1 << 19
"""More would not stay in the processor's cache."""
WIDEST_GAP = 1 << 13
"""So much costs no more to read and pass over than a system call does."""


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
        wanted = max(length, ahead)
        if wanted > len(self._buffer):
            self._buffer = memoryview(bytearray(wanted))
        filled = read_at(file.fileno(), offset, self._buffer[:wanted])
        self._file, self._start, self._stop = file, offset, offset + filled
        return min(length, filled)

    def pieces(self, file: BinaryIO, offset: int, length: int) -> Iterable[memoryview]:
        """As `read`, but a long range comes in pieces, each read when it is asked for."""
        if length <= MOST_AHEAD:
            return (self.read(file, offset, length),)
        stop = offset + length
        starts = range(offset, stop, MOST_AHEAD)
        return (self.read(file, start, min(MOST_AHEAD, stop - start)) for start in starts)


def read_at(descriptor: int, offset: int, target: memoryview) -> int:
    """Fill `target` from a place in a file, as far as the file goes. Returns the bytes read."""
    filled = 0
    while filled < len(target):  # a network file system may give less than was asked for
        count = os.preadv(descriptor, [target[filled:]], offset + filled)
        if not count:
            break
        filled += count
    return filled


def bytes_at(descriptor: int, offset: int, length: int) -> bytes:
    """As `read_at`, but returns the range."""
    data = b""
    while length > 0 and (piece := os.pread(descriptor, length, offset)):
        data, offset, length = data + piece, offset + len(piece), length - len(piece)
    return data
