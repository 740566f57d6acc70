"""Writes a tar that can be published, with the indexes of DALI and Energon beside it."""

from array import array
from operator import add
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shardwright.core.sink import Sink, write_file
from shardwright.formats.webdataset.ustar import BLOCK, PADDING, TRAILER, headers
from shardwright.storage.cache.data_file import FileInfo

DALI, ENERGON = "index", "energon"
"""The files beside a tar."""


class Tar:
    def __init__(self, path: Path) -> None:
        self.sink = Sink(path)
        self._path, self._size, self._last_padding = path, 0, b""
        self._key: bytes | None = None
        self._dali_lines = bytearray()
        self._sample_offsets = array("Q")

    def add(
        self, names: NDArray[np.bytes_], sizes: NDArray[np.int64]
    ) -> tuple[list[bytes], list[int]]:
        """Make room for files. Returns each one's framing, and its offset.

        The framing is the bytes that precede a file. The caller writes both to `sink`.
        """
        offsets = self._place(names.tolist(), sizes.tolist())
        paddings = [self._last_padding, *(PADDING[rest] for rest in (sizes % BLOCK).tolist())]
        self._last_padding = paddings.pop()
        return [*map(add, paddings, headers(names, sizes))], offsets

    def _place(self, names: list[bytes], sizes: list[int]) -> list[int]:
        """Give the next files their offsets, and add them to the indexes."""
        offsets = []
        for name, size in zip(names, sizes, strict=True):
            key, _, extension = name.partition(b".")
            separator, offset = b" ", self._size + BLOCK
            if key != self._key:
                self._key, separator = key, b"\n"
                self._sample_offsets.append(self._size)
            self._dali_lines += b"%b%b %d %d %b" % (separator, extension, offset, size, name)
            self._size = offset + size + -size % BLOCK
            offsets.append(offset)
        return offsets

    def finish(self) -> FileInfo:
        self.sink.write(self._last_padding + TRAILER)
        info = self.sink.finish()
        assert info["bytes"] == self._size + len(TRAILER)
        # DALI's index has a line a sample. Energon's has where each starts, and the last ends.
        dali = b"v1.2 %d" % len(self._sample_offsets), memoryview(self._dali_lines), b"\n"
        energon = np.array([*self._sample_offsets, self._size], "<u8").tobytes()
        info["beside"] = {
            DALI: write_file(self._path.with_suffix(".idx"), *dali),
            ENERGON: write_file(self._path.with_suffix(".tar.idx"), energon),
        }
        return info
