"""Takes any Arrow column through DuckDB unchanged, by showing it as a plainer type."""

import pyarrow as pa


def to_carrier(values: pa.Array) -> pa.Array:
    return values.view(_carrier(values.type))


def from_carrier(values: pa.Array, kind: pa.DataType) -> pa.Array:
    return values.cast(_carrier(kind)).view(kind)


def _carrier(kind: pa.DataType) -> pa.DataType:
    """DuckDB refuses half floats, rounds some times, and takes `a` and `A` for one field."""
    if pa.types.is_struct(kind):
        return pa.struct((f"f{n}", _carrier(field.type)) for n, field in enumerate(kind))
    if pa.types.is_map(kind):
        return pa.list_(_carrier(pa.struct([kind.key_field, kind.item_field])))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_carrier(kind.value_type), getattr(kind, "list_size", -1))
    if kind == pa.float16() or pa.types.is_temporal(kind) or pa.types.is_decimal(kind):
        return pa.binary(kind.byte_width)
    return kind
