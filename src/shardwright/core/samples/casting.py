"""Casts that find the values which do not fit, where Arrow would fail or round to infinity."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.ledger import Ledger
from shardwright.core.samples.leaf_casts import TICKS, cast_leaf

CALENDAR = (-62_135_596_800, 253_402_300_799)
"""The seconds of the years 1 to 9999, outside which a time has no text and no `datetime`."""


def exact_cast(values: pa.Array, target: pa.DataType) -> pa.Array:
    """Cast, or raise `pa.ArrowInvalid` if a value would change by more than a float's rounding."""
    if pa.types.is_floating(target) and values.type != target:
        return _to_float(values, target)
    result = values if values.type == target else cast_leaf(values, target)
    numeric = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
    if numeric and pa.types.is_boolean(target) and not result.cast(values.type).equals(values):
        raise pa.ArrowInvalid("neither 0 nor 1")
    if pa.types.is_timestamp(target) or pa.types.is_date(target):
        _check_calendar(result)
    return result


def _to_float(values: pa.Array, target: pa.DataType) -> pa.Array:
    if pa.types.is_decimal(values.type):  # Arrow's own cast makes 19.990000000000002 of 19.99
        values = values.cast(pa.string())
    wide = values.cast(pa.float64(), safe=False)
    result = wide.cast(target)
    if values.type == pa.string():
        was_finite = pc.invert(pc.match_substring(values, "inf", ignore_case=True))
    else:
        was_finite = pc.is_finite(wide)
    if pc.any(pc.and_(was_finite, pc.is_inf(result.cast(pa.float64())))).as_py():
        raise pa.ArrowInvalid("overflow")
    return result


def _check_calendar(times: pa.Array) -> None:
    if pa.types.is_date(times.type):
        times = times.cast(pa.timestamp("s"))
    low, high = pc.min_max(times.cast(pa.int64())).as_py().values()
    ticks = TICKS[times.type.unit]
    if low is not None and not CALENDAR[0] <= low // ticks <= high // ticks <= CALENDAR[1]:
        raise pa.ArrowInvalid("not in the years 1 to 9999")


def reject_misfits(
    batch: pa.RecordBatch, name: str, target: pa.DataType, complaint: str, ledger: Ledger
) -> pa.RecordBatch:
    """Return the batch without the rows whose value `exact_cast` refuses."""
    values = batch[name]
    reasons = {}
    for row in misfits(values, target):
        value = values[row].value if pa.types.is_temporal(values.type) else values[row]
        reasons[row] = f"'{name}' {complaint}: {str(value)[:80]}"
    return ledger.drop_rows(batch, reasons, "rejected")


def misfits(values: pa.Array, target: pa.DataType, start: int = 0) -> Iterator[int]:
    """Yield the indices of the values that `exact_cast` refuses, in order, found by bisection."""
    try:
        exact_cast(values, target)
    except pa.ArrowInvalid:
        if len(values) <= 1:
            yield from range(start, start + len(values))
        else:
            half = len(values) // 2
            yield from misfits(values[:half], target, start)
            yield from misfits(values[half:], target, start + half)
