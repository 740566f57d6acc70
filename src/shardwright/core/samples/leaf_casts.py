"""Casts of plain values that Arrow lacks, or in which it changes a value without a word."""

import uuid

import pyarrow as pa
import pyarrow.compute as pc

TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
ANY_INTEGER = pa.decimal128(20, 0)


def cast_leaf(column: pa.Array, target: pa.DataType) -> pa.Array:
    """Cast as `column.cast(target)` should."""
    kind, types = column.type, pa.types
    if isinstance(kind, pa.UuidType) and target == pa.string():
        cells = column.storage.to_pylist()
        return pa.array([cell and str(uuid.UUID(bytes=cell)) for cell in cells], target)
    if kind == pa.string() and types.is_time(target):  # Arrow spells these, but cannot read them
        dated = pc.binary_join_element_wise("1970-01-01", column, " ")
        return dated.cast(pa.timestamp("ns")).cast(target)
    if kind == pa.string() and types.is_duration(target):
        return column.cast(pa.int64()).cast(target)
    if types.is_timestamp(kind) and kind.tz not in (None, "UTC") and target == pa.string():
        return _zoned_text(column)
    if types.is_integer(kind) and types.is_decimal(target):
        return _whole_decimals(column, target)
    if types.is_decimal(kind) and types.is_floating(target):
        return _same_digits(column, target)
    return column.cast(target)


def _zoned_text(times: pa.Array) -> pa.Array:
    """Spell times in their zone, or in UTC where its offset has seconds, which Arrow leaves out."""
    offsets = pc.subtract(pc.local_timestamp(times).view(pa.int64()), times.view(pa.int64()))
    odd = offsets.fill_null(0).to_numpy() % (60 * TICKS[times.type.unit]) != 0
    text = times.cast(pa.string())
    if not odd.any():
        return text
    return pc.if_else(odd, times.view(pa.timestamp(times.type.unit, "UTC")).cast(pa.string()), text)


def _whole_decimals(integers: pa.Array, target: pa.DataType) -> pa.Array:
    """Cast integers that fit. Arrow asks whether their type does, and between decimals it wraps."""
    largest = max(abs(end or 0) for end in pc.min_max(integers).as_py().values())
    if largest >= 10 ** (target.precision - target.scale):
        raise pa.ArrowInvalid(f"{largest} has too many digits")
    return integers.cast(ANY_INTEGER).cast(target)


def _same_digits(decimals: pa.Array, target: pa.DataType) -> pa.Array:
    """Make floats that are spelt with the decimals' digits, or raise `pa.ArrowInvalid`."""
    floats = decimals.cast(pa.string()).cast(target)
    if not floats.cast(pa.string()).cast(decimals.type).equals(decimals):
        raise pa.ArrowInvalid("a decimal would be rounded")
    return floats
