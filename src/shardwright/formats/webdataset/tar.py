"""Writes a tar that can be published, with the indexes of DALI and Energon beside it."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.samples.columns import as_mask, joined_bytes
from shardwright.core.sink import Bytes, Sink, write_file
from shardwright.formats.webdataset import ustar
from shardwright.storage.cache.data_file import FileInfo

DALI, ENERGON = "index", "energon"
"""The files beside a tar."""


class Tar:
    def __init__(self, path: Path) -> None:
        self._path, self._sink, self._size = path, Sink(path), 0
        self._last_key = pa.array(["."])  # no key has a dot
        self._lines: list[Bytes] = []
        """DALI's index has a line for each sample, which lists its files."""
        self._starts: list[NDArray[np.int64]] = []
        """Energon's has the offset of each sample's first header, and then the end of the last."""

    def write(
        self, names: Sequence[bytes], sizes: NDArray[np.int64], contents: Iterable[Iterable[Bytes]]
    ) -> NDArray[np.int64]:
        """Append files, each given in pieces. Returns the offset of each one's bytes."""
        lengths = ustar.stored_lengths(sizes)
        offsets = self._size + lengths.cumsum() - lengths + ustar.BLOCK
        self._size += int(lengths.sum())
        self._add_to_indexes(pa.array(names, pa.string()), offsets, sizes)
        headers, paddings = zip(ustar.headers(names, sizes)), zip(ustar.paddings(sizes))
        in_order = chain.from_iterable(zip(headers, contents, paddings, strict=True))
        self._sink.writelines(chain.from_iterable(in_order))
        return offsets

    def _add_to_indexes(
        self, names: pa.Array, offsets: NDArray[np.int64], sizes: NDArray[np.int64]
    ) -> None:
        halves = pc.split_pattern(names, ".", max_splits=1)
        keys, extensions = pc.list_element(halves, 0), pc.list_element(halves, 1)
        is_first = pc.not_equal(keys, pa.concat_arrays([self._last_key, keys[:-1]]))
        self._last_key = keys[-1:]
        self._starts.append(offsets[as_mask(is_first)] - ustar.BLOCK)
        numbers = (pa.array(values).cast(pa.string()) for values in (offsets, sizes))
        listed = pc.binary_join_element_wise(extensions, *numbers, names, " ")
        separated = pc.binary_join_element_wise(pc.if_else(is_first, "\n", " "), listed, "")
        self._lines.append(joined_bytes(separated))

    def finish(self) -> FileInfo:
        self._sink.write(ustar.TRAILER)
        info = self._sink.finish()
        starts = np.concatenate([*self._starts, [self._size]]).astype("<u8")
        head = b"v1.2 %d" % (len(starts) - 1)
        info["beside"] = {
            DALI: write_file(self._path.with_suffix(".idx"), head, *self._lines, b"\n"),
            ENERGON: write_file(self._path.with_suffix(".tar.idx"), starts.tobytes()),
        }
        return info
