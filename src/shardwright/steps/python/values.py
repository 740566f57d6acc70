"""Converts between Arrow columns and the Python values that a user's function takes and gives.

Arrow itself would store `True` as 1.0, text as bytes, and a dict without its unknown keys.
Here a value either fits its column as it is, or is a `Misfit`.
"""

import datetime
import decimal
import re
from collections.abc import Callable
from copy import deepcopy
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.samples import arrays, columns
from shardwright.core.samples.casting import exact_cast
from shardwright.core.samples.free_json import json_text, json_values
from shardwright.core.samples.notes import Notes
from shardwright.core.samples.values import numpy_time_type, tick_type, to_values

SEQUENCES = (list, tuple, np.ndarray)
CONTAINERS = (dict, *SEQUENCES, bytearray, memoryview)
PYTHON_TYPES: dict[Callable[[pa.DataType], bool], tuple[type, ...]] = {
    pa.types.is_boolean: (bool, np.bool_),
    pa.types.is_integer: (int, np.integer),
    pa.types.is_floating: (float, np.floating, int, np.integer),
    pa.types.is_string: (str,),
    pa.types.is_binary: (bytes, bytearray, memoryview),
    pa.types.is_decimal: (decimal.Decimal,),
    pa.types.is_temporal: (
        datetime.date,
        datetime.time,
        datetime.timedelta,
        np.datetime64,
        np.timedelta64,
    ),
    columns.is_list: SEQUENCES,
    pa.types.is_map: (list, dict),
    pa.types.is_struct: (dict,),
}


class Misfit(Exception):
    """A value does not fit its column."""


def to_python(field: pa.Field, column: pa.Array) -> list[Any]:
    notes = Notes.of(field)
    if notes.free_json:
        return json_values(column)
    if notes.shape is not None:
        return arrays.to_numpy(column, notes.shape, writable=True)
    return to_values(column)


def snapshot(value: Any) -> Any:
    """Copy all that can change in a value. `deepcopy` fails on a `memoryview` and some tensors."""
    if not isinstance(value, CONTAINERS):
        return value
    if isinstance(value, dict):
        return {key: snapshot(item) for key, item in value.items()}
    if isinstance(value, list):
        plain = set(map(type, value)) <= {int, float, str}  # as ids are; they copy 8 times as fast
        return list(value) if plain else [snapshot(item) for item in value]
    if isinstance(value, tuple):
        return tuple(snapshot(item) for item in value)
    if isinstance(value, np.ndarray):
        return deepcopy(value)
    return bytes(value)


def to_arrow(field: pa.Field, values: list[Any]) -> pa.Array:
    notes = Notes.of(field)
    try:
        if notes.free_json:
            return json_text(values)
        if notes.shape is not None:
            return _tensors(columns.item_type(field.type), notes.shape, values)
        column = _column(field.type, values)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        raise Misfit from None
    if notes.classes:
        numbers = pc.list_flatten(column, recursive=True) if columns.is_list(field.type) else column
        if (pc.max(numbers).as_py() or 0) >= len(notes.classes):
            raise Misfit
    return column


def fits(field: pa.Field, values: list[Any]) -> bool:
    try:
        to_arrow(field, values)
    except Misfit:
        return False
    return True


def first_misfit(field: pa.Field, values: list[Any]) -> int:
    return next(row for row, value in enumerate(values) if not fits(field, [value]))


def has_surrogate(value: Any) -> bool:
    """Tell whether any text in it has half of a UTF-16 pair, as a cut emoji in JSON gives."""
    if isinstance(value, dict | list | tuple):
        return any(map(has_surrogate, value.items() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(re.search("[\ud800-\udfff]", value))


def _column(kind: pa.DataType, values: list[Any]) -> pa.Array:
    allowed = next((types for is_kind, types in PYTHON_TYPES.items() if is_kind(kind)), ())
    for found in set(map(type, values)) - {NoneType}:
        poses_as_number = found in (bool, np.timedelta64) and found not in allowed
        if not issubclass(found, allowed) or poses_as_number:
            raise Misfit
    if pa.types.is_struct(kind):
        return _structs(kind, values)
    if pa.types.is_map(kind) or columns.is_list(kind):
        return _lists(kind, values)
    if pa.types.is_temporal(kind):
        return _times(kind, values)
    if pa.types.is_floating(kind):
        numbers = [float(value) if isinstance(value, np.floating) else value for value in values]
        return exact_cast(pa.array(numbers, pa.float64()), kind)
    return pa.array(values, kind)


def _nulls(values: list[Any]) -> pa.Array:
    return pa.array([value is None for value in values], pa.bool_())


def _structs(kind: pa.DataType, values: list[Any]) -> pa.Array:
    if not {key for value in values if value for key in value} <= set(kind.names):
        raise Misfit
    if not kind.num_fields:
        return pa.array(values, kind)
    children = [_column(f.type, [(value or {}).get(f.name) for value in values]) for f in kind]
    return pa.StructArray.from_arrays(children, fields=list(kind), mask=_nulls(values))


def _lists(kind: pa.DataType, values: list[Any]) -> pa.Array:
    size = getattr(kind, "list_size", None)
    lists: list[Any] = [
        [None] * (size or 0) if value is None else _items(value) for value in values
    ]
    items, lengths = list(chain.from_iterable(lists)), list(map(len, lists))
    options = {"type": kind, "mask": _nulls(values)}
    if pa.types.is_map(kind):
        keys = _column(kind.key_type, [key for key, _ in items])
        entries = _column(kind.item_type, [entry for _, entry in items])
        if keys.null_count:
            raise Misfit
        return pa.MapArray.from_arrays(arrays.offsets(lengths), keys, entries, **options)
    flat = _column(kind.value_type, items)
    if size is None:
        return pa.ListArray.from_arrays(arrays.offsets(lengths), flat, **options)
    if set(lengths) - {size}:
        raise Misfit
    return pa.FixedSizeListArray.from_arrays(flat, **options) if size else pa.array(values, kind)


def _items(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return list(value) if value.dtype.kind in "mM" else value.tolist()
    return value.items() if isinstance(value, dict) else value


def _times(kind: pa.DataType, values: list[Any]) -> pa.Array:
    """Make a column of times, of which none may lose its time zone or a part of a second."""
    plain = [None if isinstance(value, np.generic) else value for value in values]
    column, dtype = pa.array(plain, kind), numpy_time_type(kind)
    for back, value in zip(to_values(column), plain, strict=True):
        if back != value:
            raise Misfit
    ticks = column.view(tick_type(kind)).to_pylist()
    for row, value in enumerate(values):
        if isinstance(value, np.datetime64 | np.timedelta64):
            time = value.astype(dtype)
            ticks[row] = int(time.astype(np.int64))
            same = time.astype(value.dtype).tobytes() == value.tobytes()
            if value.dtype.kind != dtype.kind or not same:
                raise Misfit
    return pa.array(ticks, tick_type(kind)).view(kind)


def _tensors(item: pa.DataType, shape: list[int], values: list[Any]) -> pa.Array:
    dtype = np.dtype(item.to_pandas_dtype())
    blank = np.zeros(np.maximum(shape, 0).astype(int), dtype)
    filled = [blank if value is None else value for value in values]
    for value in filled:
        if not (isinstance(value, np.ndarray) and arrays.has_shape(value, shape)):
            raise Misfit
        if value.dtype.newbyteorder("=") != dtype or np.ma.is_masked(value):
            raise Misfit
    flat = np.concatenate([blank.ravel()[:0], *(value.ravel() for value in filled)], dtype=dtype)
    nulls = _nulls(values) if any(value is None for value in values) else None
    return arrays.from_flat(pa.array(flat), shape, [value.shape for value in filled], nulls)
