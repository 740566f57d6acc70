"""Writes a tar that can be published, with the indexes of DALI and Energon beside it."""

from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shardwright.core.sink import Sink, write_file
from shardwright.formats.webdataset.sample_files import Content
from shardwright.formats.webdataset.ustar import BLOCK, PADDING, TRAILER, headers
from shardwright.storage.cache.data_file import FileInfo

DALI, ENERGON = "index", "energon"
"""The files beside a tar."""


class Tar:
    def __init__(self, path: Path) -> None:
        self._sink = Sink(path)
        self._path, self._size, self._last_padding = path, 0, b""
        self._key: bytes | None = None
        self._dali_lines = bytearray()
        self._sample_offsets = array("Q")

    def write(
        self, names: NDArray[np.bytes_], sizes: NDArray[np.int64], contents: Iterable[Content]
    ) -> tuple[list[int], list[int]]:
        """Add files. Returns each one's offset, and the CRC of the bytes that came for it."""
        offsets = self._place(names.tolist(), sizes.tolist())
        paddings = [self._last_padding, *(PADDING[rest] for rest in (sizes % BLOCK).tolist())]
        self._last_padding = paddings.pop()
        sink, crcs = self._sink, []
        for padding, header, pieces in zip(paddings, headers(names, sizes), contents, strict=True):
            sink.write(padding + header)
            crcs.append(sink.writelines(pieces))
        return offsets, crcs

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
        self._sink.write(self._last_padding + TRAILER)
        info = self._sink.finish()
        assert info["bytes"] == self._size + len(TRAILER)
        # DALI's index has a line a sample. Energon's has where each starts, and the last ends.
        dali = b"v1.2 %d" % len(self._sample_offsets), memoryview(self._dali_lines), b"\n"
        energon = np.array([*self._sample_offsets, self._size], "<u8").tobytes()
        info["beside"] = {
            DALI: write_file(self._path.with_suffix(".idx"), *dali),
            ENERGON: write_file(self._path.with_suffix(".tar.idx"), energon),
        }
        return info
