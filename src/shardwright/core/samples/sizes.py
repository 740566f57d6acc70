"""Computes how many bytes each row takes in Arrow's layout."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def row_bytes(batch: pa.RecordBatch) -> NDArray[np.int64]:
    """Return the bytes that each row adds to a batch, rounded up."""
    return (sum(map(_bits, batch.columns), np.zeros(len(batch), np.int64)) + 7) // 8


def _bits(column: pa.Array) -> Any:
    """Return the bits of each value, validity included: an array, or one number for all."""
    kind = column.type
    if pa.types.is_null(kind) or not len(column):
        return 1
    if pa.types.is_struct(kind):
        return 1 + sum(_bits(column.field(number)) for number in range(kind.num_fields))
    if pa.types.is_fixed_size_list(kind):
        edges = (column.offset + np.arange(len(column) + 1)) * kind.list_size
        return 1 + _sums(column.values, edges)
    has_items = pa.types.is_list(kind) or pa.types.is_map(kind)
    if kind not in (pa.binary(), pa.string()) and not has_items:
        return 1 + kind.bit_width
    offsets = np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)
    edges = offsets.astype(np.int64)
    return 33 + (_sums(column.values, edges) if has_items else 8 * np.diff(edges))


def _sums(items: pa.Array, edges: NDArray[np.int64]) -> NDArray[np.int64]:
    bits = _bits(items[edges[0] : edges[-1]])
    if isinstance(bits, int):
        return bits * np.diff(edges)
    return np.diff(np.concatenate([[0], np.cumsum(bits)])[edges - edges[0]])
