"""The files that a batch's samples have in a tar, as columns."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.core.samples.columns import cell_edges, cells
from shardwright.core.sink import Bytes

Content = Iterable[Bytes]
"""A file's bytes, in pieces that are not copied until they are written."""


class SampleFiles(NamedTuple):
    rows: NDArray[np.int64]
    """The sample of each file. They ascend."""
    names: NDArray[np.bytes_]
    sizes: NDArray[np.int64]
    contents: NDArray[np.object_]
    """Each is a `Content`."""
    addresses: NDArray[np.int64]
    """Where each lies in memory if it is a cell of a column, or else 0."""

    @classmethod
    def of_cells(
        cls, rows: NDArray[np.int64], names: NDArray[np.bytes_], column: pa.Array
    ) -> "SampleFiles":
        """Make a file of each cell of a column without nulls."""
        contents = np.fromiter(zip(cells(column)), object, len(rows))
        edges = cell_edges(column)
        return cls(rows, names, np.diff(edges), contents, edges[:-1])

    @classmethod
    def of_pieces(
        cls, rows: NDArray[np.int64], names: NDArray[np.bytes_], contents: Sequence[Sequence[Bytes]]
    ) -> "SampleFiles":
        counts = np.fromiter(map(len, contents), np.int64)
        lengths = np.fromiter(map(len, chain.from_iterable(contents)), np.int64)
        sizes = np.add.reduceat(lengths, counts.cumsum() - counts)
        return cls(rows, names, sizes, np.fromiter(contents, object), np.zeros_like(sizes))

    @classmethod
    def interleave(cls, several: Sequence["SampleFiles"]) -> "SampleFiles":
        """Give each sample its files of the first, then those of the second, and so on."""
        joined = cls(*map(np.concatenate, zip(*several, strict=True)))
        return joined.take(np.argsort(joined.rows, kind="stable"))

    def take(self, chosen: slice | NDArray[np.int64]) -> "SampleFiles":
        columns: list[Any] = [column[chosen] for column in self]
        return SampleFiles(*columns)

    def of(self, start: int, stop: int) -> "SampleFiles":
        """The files of a range of samples, which then count from 0."""
        own = self.take(slice(*self.rows.searchsorted([start, stop])))
        return own._replace(rows=own.rows - start)
