"""Arrow columns as the plain Python and NumPy values that members are made of."""

from typing import Any

import pyarrow as pa

from shardwright.core.samples.casting import misfits
from shardwright.core.samples.columns import is_list
from shardwright.core.samples.nested import leaves, with_leaves


def invalid_dates(field: pa.Field, column: pa.Array) -> dict[int, str]:
    """The reason for each row that holds, at any depth, a time that has no text."""
    if with_leaves(field.type, lambda kind: pa.null() if _is_dated(kind) else kind) == field.type:
        return {}
    return {
        int(rows[place]): f"'{field.name}' is no real date: {times[place].value}"
        for times, rows in leaves(column)
        if _is_dated(times.type)
        for place in misfits(times, times.type)
    }


def _is_dated(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def holds_bytes(kind: pa.DataType) -> bool:
    children = (kind.field(number).type for number in range(kind.num_fields))
    return kind == pa.binary() or any(map(holds_bytes, children))


def array_of(cell: pa.Array) -> Any:
    """A one-row column of numbers as an array. Raises `ValueError` if it has no one shape."""
    shape: list[int] = []
    while True:
        if cell.null_count:
            raise ValueError("it holds a null")
        if not is_list(cell.type):
            return cell.to_numpy(zero_copy_only=False).reshape(shape)
        lengths = set(cell.value_lengths().to_pylist())
        if len(lengths) > 1:
            raise ValueError("its lists differ in length")
        shape.append(lengths.pop() if lengths else 0)
        cell = cell.flatten()
