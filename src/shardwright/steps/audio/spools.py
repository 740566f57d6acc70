"""Keeps decoded recordings in temporary files, so that the pieces of each share one decode.

A seek in MP3, AAC, Opus or Vorbis is not exact to the sample.
"""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator

import numpy as np

from shardwright.core.open_files import bytes_at
from shardwright.core.samples.containers import BadMedia
from shardwright.steps.audio.decode import BLOCK_SAMPLES, Block

MOST_FILES = 200
MOST_BYTES, MOST_BYTES_UNSORTED = 1 << 30, 16 << 30
"""The larger applies once a manifest has come back to a recording that was let go."""


class Spool:
    """One decoded recording."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._is_filled = False
        self._error: BadMedia | None = None
        self._channels = 1
        self.size = 0

    @property
    def length(self) -> int:
        return self.size // (4 * self._channels)

    def fill(self, decode: Callable[[], Iterable[Block]]) -> None:
        """Decode the recording, unless another thread has. All get the error of a bad one."""
        with self._lock:
            if not self._is_filled:
                try:
                    for block in decode():
                        self._channels = block.shape[1]
                        self.size += self._file.write(block.tobytes())
                except BadMedia as error:
                    self._error = error
                self._file.flush()
                self._is_filled = True
        if self._error:
            raise type(self._error)(*self._error.args)

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        stop, width = min(self.length if stop is None else stop, self.length), 4 * self._channels
        for first in range(start, stop, BLOCK_SAMPLES):
            count = min(BLOCK_SAMPLES, stop - first)
            data = bytes_at(self._file.fileno(), first * width, count * width)
            yield np.frombuffer(data, np.float32).reshape(-1, self._channels)


class Spools:
    """The recordings that were used last."""

    def __init__(self) -> None:
        self._spools: dict[Hashable, Spool] = {}
        self._let_go: set[Hashable] = set()
        self._most_bytes = MOST_BYTES
        self._lock = threading.Lock()

    def get(self, key: Hashable, decode: Callable[[], Iterable[Block]]) -> Spool:
        with self._lock:
            if key in self._let_go and self._most_bytes == MOST_BYTES:
                free = shutil.disk_usage(tempfile.gettempdir()).free
                self._most_bytes = min(MOST_BYTES_UNSORTED, MOST_BYTES + free // 2)
            spool = self._spools.pop(key, None)
            if spool is None:
                self._make_room()
                spool = Spool()
            self._spools[key] = spool
        spool.fill(decode)
        return spool

    def _make_room(self) -> None:
        size = sum(spool.size for spool in self._spools.values())
        while len(self._spools) >= MOST_FILES or size > self._most_bytes:
            oldest = next(iter(self._spools))
            size -= self._spools.pop(oldest).size
            self._let_go.add(oldest)
