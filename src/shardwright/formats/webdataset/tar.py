"""Writes a tar that can be published, with the indexes of DALI and Energon beside it."""

from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shardwright.core.sink import Sink, write_file
from shardwright.formats.webdataset.sample_files import Content
from shardwright.formats.webdataset.ustar import BLOCK, PADDING, TRAILER, headers, stored_lengths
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
    ) -> tuple[NDArray[np.int64], list[int]]:
        """Add files. Returns each one's offset, and the CRC of the bytes that came for it."""
        lengths = stored_lengths(sizes)
        offsets = self._size + lengths.cumsum() - lengths + BLOCK
        self._size += int(lengths.sum())
        self._index(names.tolist(), offsets.tolist(), sizes.tolist())
        paddings = [self._last_padding, *(PADDING[rest] for rest in (sizes % BLOCK).tolist())]
        self._last_padding = paddings.pop()
        sink, crcs = self._sink, []
        for padding, header, pieces in zip(paddings, headers(names, sizes), contents, strict=True):
            sink.write(padding + header)
            crcs.append(sink.writelines(pieces))
        return offsets, crcs

    def _index(self, names: list[bytes], offsets: list[int], sizes: list[int]) -> None:
        last_key, fields = self._key, list[bytes | int]()
        for name, offset, size in zip(names, offsets, sizes, strict=True):
            key, _, extension = name.partition(b".")
            if key != last_key:
                self._sample_offsets.append(offset - BLOCK)
            fields += b" " if key == last_key else b"\n", extension, offset, size, name
            last_key = key
        self._key = last_key
        self._dali_lines += b"%b%b %d %d %b" * len(names) % tuple(fields)

    def finish(self) -> FileInfo:
        self._sink.write(self._last_padding + TRAILER)
        info = self._sink.finish()
        assert info["bytes"] == self._size + len(TRAILER)
        # DALI's index has a line a sample. Energon's has where each starts, and the last ends.
        dali = b"v1.2 %d" % len(self._sample_offsets), self._dali_lines, b"\n"
        energon = np.array([*self._sample_offsets, self._size], "<u8").tobytes()
        info["beside"] = {
            DALI: write_file(self._path.with_suffix(".idx"), *dali),
            ENERGON: write_file(self._path.with_suffix(".tar.idx"), energon),
        }
        return info
