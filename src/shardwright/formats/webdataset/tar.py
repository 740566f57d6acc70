"""Writes a tar that can be published, with the indexes of DALI and Energon beside it."""

from operator import add
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.samples.columns import as_mask, joined_bytes
from shardwright.core.sink import Sink, write_file
from shardwright.formats.webdataset.ustar import BLOCK, PADDING, TRAILER, headers, stored_lengths
from shardwright.storage.cache.data_file import FileInfo

DALI, ENERGON = "index", "energon"
"""The files beside a tar."""


class Tar:
    def __init__(self, path: Path) -> None:
        self.sink = Sink(path)
        self._path, self._size, self._last_padding = path, 0, b""
        self._last_key = pa.array(["."])  # no key has a dot
        self._dali_lines = bytearray()
        self._sample_offsets: list[NDArray[np.int64]] = []

    def add(
        self, names: NDArray[np.bytes_], sizes: NDArray[np.int64]
    ) -> tuple[list[bytes], NDArray[np.int64]]:
        """Make room for one file or more. Returns each one's framing, and its offset.

        The framing is the bytes that precede a file. The caller writes both to `sink`.
        """
        lengths = stored_lengths(sizes)
        offsets = self._size + lengths.cumsum() - lengths + BLOCK
        self._index(pa.array(names.tolist(), pa.string()), offsets, sizes)
        self._size += int(lengths.sum())
        paddings = [self._last_padding, *(PADDING[rest] for rest in (sizes % BLOCK).tolist())]
        self._last_padding = paddings.pop()
        return [*map(add, paddings, headers(names, sizes))], offsets

    def _index(self, names: pa.Array, offsets: NDArray[np.int64], sizes: NDArray[np.int64]) -> None:
        """DALI's index has a line a sample. Energon's has where each starts, and the last ends."""
        parts = pc.split_pattern(names, ".", max_splits=1).flatten()
        keys, extensions = parts[::2], parts[1::2]
        starts_sample = pc.not_equal(keys, pa.concat_arrays([self._last_key, keys[:-1]]))
        self._last_key = keys[-1:]
        self._sample_offsets.append(offsets[as_mask(starts_sample)] - BLOCK)
        numbers = (pa.array(column).cast(pa.string()) for column in (offsets, sizes))
        entries = pc.binary_join_element_wise(extensions, *numbers, names, " ")
        separators = pc.if_else(starts_sample, "\n", " ")
        self._dali_lines += joined_bytes(pc.binary_join_element_wise(separators, entries, ""))

    def finish(self) -> FileInfo:
        self.sink.write(self._last_padding + TRAILER)
        info = self.sink.finish()
        assert info["bytes"] == self._size + len(TRAILER)
        energon = np.concatenate([*self._sample_offsets, [self._size]]).astype("<u8")
        dali = b"v1.2 %d" % (len(energon) - 1), memoryview(self._dali_lines), b"\n"
        info["beside"] = {
            DALI: write_file(self._path.with_suffix(".idx"), *dali),
            ENERGON: write_file(self._path.with_suffix(".tar.idx"), energon.tobytes()),
        }
        return info
