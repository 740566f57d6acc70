"""Arrow columns as the plain Python and NumPy values that members are made of."""

import pyarrow as pa

from shardwright.core.samples.casting import misfits
from shardwright.core.samples.nested import inner_types, leaves, with_leaves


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
    return pa.binary() in (kind, *inner_types(kind))
