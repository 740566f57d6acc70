"""The bytes of a batch's samples in a tar, as pieces that are not copied until they are written."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.core.sink import Bytes
from shardwright.formats.webdataset import ustar


class Pieces(NamedTuple):
    """Pieces of bytes, in the order of their owners, which are files or samples."""

    data: list[Bytes]
    lengths: NDArray[np.int64]
    owners: NDArray[np.int64]

    @classmethod
    def one_each(cls, data: Sequence[Bytes]) -> "Pieces":
        return cls([*data], _lengths(data), np.arange(len(data)))

    @classmethod
    def several_each(cls, lists: Sequence[Sequence[Bytes]]) -> "Pieces":
        data = [*chain.from_iterable(lists)]
        return cls(data, _lengths(data), np.repeat(np.arange(len(lists)), _lengths(lists)))

    @classmethod
    def interleave(cls, several: Sequence["Pieces"]) -> "Pieces":
        """Give each owner its pieces of the first, then those of the second, and so on."""
        if len(several) == 1:
            return several[0]
        data = [*chain.from_iterable(pieces.data for pieces in several)]
        lengths = np.concatenate([pieces.lengths for pieces in several])
        owners = np.concatenate([pieces.owners for pieces in several])
        order = np.argsort(owners, kind="stable")
        return cls([*map(data.__getitem__, order.tolist())], lengths[order], owners[order])

    def sizes(self, owners: int) -> NDArray[np.int64]:
        """The bytes of each owner."""
        return np.bincount(self.owners, self.lengths, owners).astype(np.int64)

    def of(self, start: int, stop: int) -> "Pieces":
        """The pieces of a range of owners, which then count from 0."""
        own = slice(*np.searchsorted(self.owners, [start, stop]))
        return Pieces(self.data[own], self.lengths[own], self.owners[own] - start)


def in_tar(names: Sequence[bytes], contents: Pieces, rows: NDArray[np.int64]) -> Pieces:
    """Put each file between its header and its padding. It then belongs to its sample's row."""
    sizes = contents.sizes(len(names))
    headers = Pieces.one_each(ustar.headers(names, sizes))
    padding = Pieces.one_each([*map(ustar.PADDING.__getitem__, (sizes % ustar.BLOCK).tolist())])
    files = Pieces.interleave([headers, contents, padding])
    return files._replace(owners=rows[files.owners])


def _lengths(items: Iterable[Sequence[object] | Bytes]) -> NDArray[np.int64]:
    return np.fromiter(map(len, items), np.int64)
