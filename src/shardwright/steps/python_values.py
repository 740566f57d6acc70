"""Between Arrow columns and the Python values that a user's function takes and gives.

Arrow itself would store `True` as 1.0, text as bytes, and a dict without its unknown keys.
Here a value either fits its column as it is, or is a `Misfit`.
"""

import datetime
import decimal
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from shardwright.records import columns
from shardwright.records.casting import exact_cast
from shardwright.records.free_json import json_text, json_values
from shardwright.records.images import sniff
from shardwright.records.notes import Notes
from shardwright.steps.rowwise import with_image_format

SEQUENCES = (list, tuple, np.ndarray)
PYTHON_TYPES: dict[Callable[[pa.DataType], bool], tuple[type, ...]] = {
    pa.types.is_boolean: (bool, np.bool_),
    pa.types.is_integer: (int, np.integer),
    pa.types.is_floating: (float, np.floating, int, np.integer),
    pa.types.is_string: (str,),
    pa.types.is_binary: (bytes, bytearray, memoryview),
    pa.types.is_decimal: (decimal.Decimal,),
    pa.types.is_temporal: (datetime.date, datetime.time, datetime.timedelta),
    columns.is_list: SEQUENCES,
    pa.types.is_map: (list, dict),
    pa.types.is_struct: (dict,),
}


class Misfit(Exception):
    pass


def to_python(field: pa.Field, column: pa.Array) -> list[Any]:
    """A tensor is a writable NumPy array."""
    if Notes.of(field).free_json:
        return json_values(column)
    if (shape := columns.tensor_shape(field)) is None:
        return column.to_pylist()
    flat = column.flatten().to_numpy(zero_copy_only=False, writable=True)
    arrays = iter(flat.reshape(len(column) - column.null_count, *shape))
    return [np.asarray(next(arrays)) if valid else None for valid in column.is_valid().to_pylist()]


def to_arrow(field: pa.Field, values: list[Any]) -> pa.Array:
    present = [value for value in values if value is not None]
    try:
        if Notes.of(field).free_json:
            return json_text(values)
        if (shape := columns.tensor_shape(field)) is not None:
            return _tensors(field.type, tuple(shape), values, present)
        _check(field.type, present)
        if (names := columns.class_names(field)) and not all(n < len(names) for n in present):
            raise Misfit
        if pa.types.is_floating(field.type):
            return exact_cast(pa.array(values, pa.float64()), field.type)
        return pa.array([_plain(value) for value in values], field.type)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        raise Misfit from None


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _check(kind: pa.DataType, present: list[Any]) -> None:
    allowed = next((types for is_kind, types in PYTHON_TYPES.items() if is_kind(kind)), ())
    for found in set(map(type, present)):
        if not issubclass(found, allowed) or (found is bool and bool not in allowed):
            raise Misfit
    children: list[tuple[pa.DataType, Any]] = []
    if pa.types.is_struct(kind):
        if not {key for value in present for key in value} <= set(kind.names):
            raise Misfit
        children = [(child.type, [value.get(child.name) for value in present]) for child in kind]
    elif pa.types.is_map(kind):
        pairs = [pair for v in present for pair in (v.items() if isinstance(v, dict) else v)]
        children = [(kind.key_type, [k for k, _ in pairs]), (kind.item_type, [v for _, v in pairs])]
    elif columns.is_list(kind):
        children = [(kind.value_type, chain.from_iterable(map(_plain, present)))]
    elif pa.types.is_temporal(kind) and pa.array(present, kind).to_pylist() != present:
        raise Misfit  # it would lose its time zone, or a part of a second
    for child, values in children:
        _check(child, [value for value in values if value is not None])


def _tensors(
    kind: pa.DataType, shape: tuple[int, ...], values: list[Any], present: list[Any]
) -> pa.Array:
    dtype = np.dtype(kind.value_type.to_pandas_dtype())
    if not all(isinstance(v, np.ndarray) and (v.shape, v.dtype) == (shape, dtype) for v in present):
        raise Misfit
    blank = np.zeros(shape, dtype)
    flat = np.array([blank if value is None else value for value in values], dtype).reshape(-1)
    nulls = pa.array([value is None for value in values]) if len(present) < len(values) else None
    return pa.FixedSizeListArray.from_arrays(pa.array(flat), type=kind, mask=nulls)


def first_misfit(field: pa.Field, values: list[Any]) -> int:
    return next(row for row, value in enumerate(values) if not _fits(field, [value]))


def _fits(field: pa.Field, values: list[Any]) -> bool:
    try:
        to_arrow(field, values)
    except Misfit:
        return False
    return True


def guess_field(name: str, values: list[Any], before: pa.Field | None) -> pa.Field:
    """The column as it was if it holds the values, and else the type that they suggest. Where
    they suggest none, it is that of the first, so that `first_misfit` finds one that differs."""
    present = [value for value in values if value is not None]
    if before is not None and Notes.of(before).free_json and all(type(v) is str for v in present):
        before = None if present else before  # the function made text of it
    if before is not None and _fits(before, values):
        return _with_format(before, present) if columns.is_image(before) else before
    if present and isinstance(first := present[0], np.ndarray) and first.dtype.kind in "biuf":
        dtype = pa.from_numpy_dtype(first.dtype)
        if first.size and _fits(field := columns.tensor_field(name, dtype, first.shape), values):
            return field
    for some in (present, present[:1]):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            field = pa.field(name, pa.array(list(map(_plain, some))).type)
            if _fits(field, some):
                return field
    return pa.field(name, pa.null())


def _with_format(field: pa.Field, images: list[Any]) -> pa.Field:
    """The function may have re-encoded them."""
    formats = set(map(sniff, images))
    old, new = Notes.of(field).image, formats.pop() if len(formats) == 1 else None
    return with_image_format(field, new) if old and new and new != old else field
