"""Converts between columns of arrays, whose shape may vary, and NumPy's arrays."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.core.samples.columns import as_mask
from shardwright.core.samples.nested import items_of


def to_numpy(column: pa.Array, shape: Sequence[int], writable: bool = False) -> list[Any]:
    """Return one array a row. Nulls are None. Unless `writable`, they share the column's memory."""
    valid = column.is_valid().to_pylist()
    if -1 in shape:
        cells = (column.slice(row, 1) for row in range(len(column)) if valid[row])
        arrays = (_varying(cell, shape, writable) for cell in cells)
    else:
        numbers = column.flatten() if pa.types.is_nested(column.type) else column.drop_null()
        flat = numbers.to_numpy(zero_copy_only=False, writable=writable)
        arrays = (np.asarray(one) for one in flat.reshape(sum(valid), *shape))
    return [next(arrays) if ok else None for ok in valid]


def _varying(cell: pa.Array, shape: Sequence[int], writable: bool) -> NDArray[Any]:
    sizes = []
    for size in shape:
        items = cell.flatten()
        sizes.append(len(items) // max(1, len(cell)) if size == -1 else size)
        cell = items
    return cell.to_numpy(zero_copy_only=False, writable=writable).reshape(sizes)


def misshapen(name: str, column: pa.Array, sizes: Sequence[int]) -> dict[int, str]:
    """Return the reason for each row whose nested lists are no array. A size of -1 is any."""
    rows, cells = np.flatnonzero(as_mask(column.is_valid())), column.drop_null()
    faults: list[tuple[NDArray[np.int64], str]] = []
    for size in sizes:
        lengths, cells = items_of(cells)
        uneven = (rows[1:] == rows[:-1]) & (lengths[1:] != lengths[:-1])
        faults.append((rows[1:][uneven], "its lists differ in length"))
        if size != -1:
            faults.append((rows[lengths != size], f"a list does not have {size} items"))
        if cells.null_count or pa.types.is_nested(cells.type):
            rows = rows.repeat(lengths)
            faults.append((rows[as_mask(cells.is_null())], "it holds a null"))
    return {
        row: f"'{name}' is not an array: {fault}"
        for found, fault in reversed(faults)  # so that a row keeps its first
        for row in np.unique(found).tolist()
    }


def has_shape(array: NDArray[Any], shape: Sequence[int]) -> bool:
    return array.ndim == len(shape) and all(
        size in (-1, found) for size, found in zip(shape, array.shape, strict=True)
    )


def from_flat(
    values: pa.Array, shape: Sequence[int], shapes: Any, nulls: pa.Array | None = None
) -> pa.Array:
    """Make a column of `shape` from all rows' values end to end, and those rows' `shapes`."""
    if -1 not in shape:
        return pa.FixedSizeListArray.from_arrays(values, math.prod(shape), mask=nulls)
    shapes = np.array(shapes, np.int64).reshape(-1, len(shape))
    for axis in reversed(range(len(shape))):
        mask = None if axis else nulls
        if shape[axis] == -1:
            lengths = np.repeat(shapes[:, axis], shapes[:, :axis].prod(axis=1))
            values = pa.ListArray.from_arrays(offsets(lengths), values, mask=mask)
        else:
            values = pa.FixedSizeListArray.from_arrays(values, shape[axis], mask=mask)
    return values


def offsets(lengths: Any) -> pa.Array:
    return pa.array(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), pa.int32())
