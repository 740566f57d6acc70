"""Arrow columns as the plain Python and NumPy values that members are made of."""

from typing import Any

import numpy as np
import pyarrow as pa

from shardwright.records.columns import is_list, tensor_shape


def plain_values(column: pa.Array) -> list[Any]:
    """Python's built-in types only: times become ISO 8601 text, and decimals text."""
    return column.cast(_builtin(column.type)).to_pylist()


def _builtin(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_duration(kind):
        return pa.int64()
    if pa.types.is_temporal(kind) or pa.types.is_decimal(kind):
        return pa.string()
    if pa.types.is_map(kind):
        return pa.map_(_builtin(kind.key_type), _builtin(kind.item_type))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _builtin(field.type)) for field in kind])
    if is_list(kind) and _builtin(kind.value_type) != kind.value_type:
        return pa.list_(_builtin(kind.value_type))
    return kind


def holds_bytes(kind: pa.DataType) -> bool:
    children = (kind.field(number).type for number in range(kind.num_fields))
    return kind == pa.binary() or any(map(holds_bytes, children))


def is_numeric(kind: pa.DataType) -> bool:
    """Whether it is a number, or lists of them to any depth."""
    if is_list(kind):
        return is_numeric(kind.value_type)
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def tensor_values(field: pa.Field, column: pa.Array) -> list[Any]:
    """A tensor column as one array a row, which share its memory. Nulls are None."""
    flat = column.flatten().to_numpy(zero_copy_only=False)
    arrays = iter(flat.reshape(len(column) - column.null_count, *(tensor_shape(field) or ())))
    return [np.asarray(next(arrays)) if valid else None for valid in column.is_valid().to_pylist()]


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
