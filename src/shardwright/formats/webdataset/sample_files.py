"""The files that a batch's samples have in a tar, as columns."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.core.sink import Bytes

Content = Sequence[Bytes]
"""A file's bytes, in pieces that are not copied until they are written."""


class SampleFiles(NamedTuple):
    rows: NDArray[np.int64]
    """The sample of each file. They ascend."""
    names: list[bytes]
    sizes: NDArray[np.int64]
    contents: list[Content]

    @classmethod
    def interleave(cls, several: Sequence["SampleFiles"]) -> "SampleFiles":
        """Give each sample its files of the first, then those of the second, and so on."""
        if len(several) == 1:
            return several[0]
        rows = np.concatenate([files.rows for files in several])
        sizes = np.concatenate([files.sizes for files in several])
        names = [*chain.from_iterable(files.names for files in several)]
        contents = [*chain.from_iterable(files.contents for files in several)]
        order = np.argsort(rows, kind="stable")
        places = order.tolist()
        return cls(
            rows[order], [names[at] for at in places], sizes[order], [contents[at] for at in places]
        )

    def of(self, start: int, stop: int) -> "SampleFiles":
        """The files of a range of samples, which then count from 0."""
        own = slice(*self.rows.searchsorted([start, stop]))
        return SampleFiles(
            self.rows[own] - start, self.names[own], self.sizes[own], self.contents[own]
        )


def sizes_of(contents: Sequence[Content]) -> NDArray[np.int64]:
    counts = np.fromiter(map(len, contents), np.int64)
    lengths = np.fromiter(map(len, chain.from_iterable(contents)), np.int64)
    return np.add.reduceat(lengths, counts.cumsum() - counts)
