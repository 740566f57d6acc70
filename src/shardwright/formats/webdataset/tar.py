"""Writes a tar that can be published, with the indexes of DALI and Energon beside it."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from deflate import crc32
from numpy.typing import NDArray

from shardwright.core.sink import Bytes, Sink, write_file
from shardwright.formats.webdataset.ustar import BLOCK, PADDING, TRAILER, headers
from shardwright.storage.cache.data_file import FileInfo

DALI, ENERGON = "index", "energon"
"""The files beside a tar."""


class Tar:
    def __init__(self, path: Path) -> None:
        self._path, self._sink, self._size = path, Sink(path), 0
        self._key: bytes | None = None
        self._dali_lines = bytearray()
        self._sample_offsets = array("Q")

    def write(
        self, names: Sequence[bytes], sizes: NDArray[np.int64], contents: Iterable[Iterable[Bytes]]
    ) -> tuple[list[int], list[int]]:
        """Append files, each given in pieces. Returns the offsets and the CRCs of their bytes."""
        offsets, crcs = self._place(names, sizes.tolist()), []

        def framed() -> Iterator[Bytes]:
            files = zip(headers(names, sizes), contents, (sizes % BLOCK).tolist(), strict=True)
            for header, pieces, rest in files:
                yield header
                crc = 0
                for piece in pieces:
                    crc = crc32(piece, crc)
                    yield piece
                crcs.append(crc)
                yield PADDING[rest]

        self._sink.writelines(framed())
        return offsets, crcs

    def _place(self, names: Sequence[bytes], sizes: list[int]) -> list[int]:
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
        self._sink.write(TRAILER)
        info = self._sink.finish()
        # DALI's index has a line a sample. Energon's has where each starts, and the last ends.
        dali = b"v1.2 %d" % len(self._sample_offsets), memoryview(self._dali_lines), b"\n"
        energon = np.array([*self._sample_offsets, self._size], "<u8").tobytes()
        info["beside"] = {
            DALI: write_file(self._path.with_suffix(".idx"), *dali),
            ENERGON: write_file(self._path.with_suffix(".tar.idx"), energon),
        }
        return info
