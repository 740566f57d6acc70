"""Converts Arrow columns to Python values, the same whether or not pandas is loaded."""

from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.samples.columns import is_list


def to_values(column: pa.Array) -> list[Any]:
    """As `to_pylist`, but a time that `datetime` cannot hold exactly is NumPy's: a `datetime64`
    (in UTC, if the column has a zone), or a `timedelta64` (for a time of day, since midnight)."""
    kind = column.type
    if not _holds_times(kind):
        return column.to_pylist()
    if pa.types.is_temporal(kind):
        return _times(column)
    if pa.types.is_struct(kind):
        rows = zip(*map(to_values, column.flatten()), strict=True)
        cells = zip(column.is_valid().to_pylist(), rows, strict=True)
        return [dict(zip(kind.names, row, strict=True)) if valid else None for valid, row in cells]
    if pa.types.is_map(kind):
        column = column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        items = zip(*map(to_values, column.flatten().flatten()), strict=True)
        return _regroup(items, column)
    return _regroup(iter(to_values(column.flatten())), column)


def to_rows(rows: pa.RecordBatch | pa.Table) -> list[dict[str, Any]]:
    batches = rows.to_batches() if isinstance(rows, pa.Table) else [rows]
    return [
        dict(zip(batch.schema.names, cells, strict=True))
        for batch in batches
        for cells in zip(*map(to_values, batch.columns), strict=True)
    ]


def numpy_time_type(kind: pa.DataType) -> np.dtype[Any]:
    if pa.types.is_date(kind):
        return np.dtype("M8[D]" if kind == pa.date32() else "M8[ms]")
    return np.dtype(f"{'M' if pa.types.is_timestamp(kind) else 'm'}8[{kind.unit}]")


def tick_type(kind: pa.DataType) -> pa.DataType:
    """Return the integer type in which a type of time counts."""
    return pa.int32() if kind.bit_width == 32 else pa.int64()


def _holds_times(kind: pa.DataType) -> bool:
    if is_list(kind) or pa.types.is_struct(kind) or pa.types.is_map(kind):
        return any(_holds_times(kind.field(number).type) for number in range(kind.num_fields))
    return pa.types.is_temporal(kind) and not pa.types.is_interval(kind)


def _regroup(items: Any, lists: pa.Array) -> list[Any]:
    lengths = pc.list_value_length(lists).to_pylist()
    return [None if length is None else list(islice(items, length)) for length in lengths]


def _times(column: pa.Array) -> list[Any]:
    kind = coarse = column.type
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        coarse = pa.timestamp("us", kind.tz)
    else:
        coarse = {pa.time64("ns"): pa.time64("us"), pa.duration("ns"): pa.duration("us")}.get(
            kind, kind
        )
    held, dtype, values = column.cast(coarse, safe=False), numpy_time_type(kind), []
    for time, ticks in zip(held, column.view(tick_type(kind)).to_pylist(), strict=True):
        try:
            if ticks is None or coarse == kind or ticks % 1000 == 0:
                values.append(time.as_py())
                continue
        except (OverflowError, ValueError):  # not in the years 1 to 9999
            pass
        values.append(np.int64(ticks).view(dtype))
    return values
