"""Pads many batches of token ids at once, each on the right to its own longest row."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def grouped(values: pa.Array, size: int) -> pa.Array:
    """Make a list of each `size` values."""
    return pa.ListArray.from_arrays(np.arange(0, len(values) + 1, size, dtype=np.int32), values)


class Padded:
    """The padded batches of some rows. Each method gives one matrix a batch, as a list of rows."""

    def __init__(self, rows: pa.Array, batch_size: int) -> None:
        """`rows` are the lists of ids of a whole number of batches."""
        self._batch_size = batch_size
        self._ids = rows.flatten().to_numpy()
        lengths = rows.value_lengths().to_numpy()
        widths = lengths.reshape(-1, batch_size).max(axis=1).repeat(batch_size)
        self._edges = np.concatenate([[0], widths.cumsum()]).astype(np.int32)
        # These two have an element for each cell of each matrix.
        self._column = np.arange(self._edges[-1]) - self._edges[:-1].repeat(widths)
        self._is_token = self._column < lengths.repeat(widths)

    def ids(self, pad: int) -> pa.Array:
        return self._matrices(self._cells(pad))

    def mask(self) -> pa.Array:
        return self._matrices(self._is_token.astype(np.int32))

    def shifted(self, start: int, pad: int) -> pa.Array:
        """Give each row `start`, and then the padded row without its last column."""
        cells = np.roll(self._cells(pad), 1)
        cells[self._column == 0] = start
        return self._matrices(cells)

    def _cells(self, pad: int) -> NDArray[np.int32]:
        cells = np.full(len(self._is_token), pad, np.int32)
        cells[self._is_token] = self._ids
        return cells

    def _matrices(self, cells: NDArray[np.int32]) -> pa.Array:
        return grouped(pa.ListArray.from_arrays(self._edges, cells), self._batch_size)
