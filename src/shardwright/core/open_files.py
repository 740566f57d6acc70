"""The files that a merge copies from."""

import os
import resource
import weakref
from contextlib import suppress

MOST_OPEN = 1 << 16
READ_AHEAD = 1 << 13


class OpenFiles:
    """Keeps as many files open as the system allows, as a shuffle returns to each many times."""

    def __init__(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = MOST_OPEN if hard < 0 else min(hard, MOST_OPEN)
        if 0 <= soft < wanted:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                soft = wanted
        self._room = MOST_OPEN if soft < 0 else soft * 3 // 4
        self._open: dict[str, int] = {}
        self._ahead = "", 0, b""
        """The path, offset and bytes of the last short read."""
        weakref.finalize(self, _close_all, self._open)

    def __getitem__(self, path: str) -> int:
        """A descriptor that is good until the next one is asked for."""
        if path not in self._open:
            if len(self._open) >= self._room:
                os.close(self._open.pop(next(iter(self._open))))
            self._open[path] = os.open(path, os.O_RDONLY)
        return self._open[path]

    def read(self, path: str, offset: int, length: int) -> bytes:
        """Read a range, as far as the file goes. Short ones that follow each other share a call."""
        if length >= READ_AHEAD:
            return os.pread(self[path], length, offset)
        last, start, data = self._ahead
        if path != last or not start <= offset <= start + len(data) - length:
            start, data = offset, os.pread(self[path], READ_AHEAD, offset)
            self._ahead = path, start, data
        return data[offset - start : offset - start + length]


def _close_all(descriptors: dict[str, int]) -> None:
    for descriptor in descriptors.values():
        os.close(descriptor)
