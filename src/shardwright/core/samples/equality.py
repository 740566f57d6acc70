"""Gives one form to values that mean the same, so that they can be compared by their hashes."""

import json
import unicodedata
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.samples.columns import is_list
from shardwright.core.samples.fields import find


def comparable(batch: pa.RecordBatch, name: str) -> pa.Array:
    """Return a column or nested field in the form in which one dataset's values are compared."""
    return blanks_as_nulls(find(batch, name, parse=_canonical_json).values)


def comparable_across(batch: pa.RecordBatch, name: str) -> pa.Array:
    """As `comparable`, for values of two datasets.

    One odd row turns a column of structs into free JSON, perhaps in one dataset only. So structs,
    and the fields within a column, become the text that they would then have.
    """
    values, within = comparable(batch, name), name not in batch.schema.names
    if not (within or _has_struct(values.type)) or not _is_like_json(values.type):
        return values
    if pa.types.is_nested(values.type) or pa.types.is_floating(values.type):
        parsed = (_canonical_json(json.dumps(value)) for value in values.to_pylist())
        texts = (None if one is None else json.dumps(one, ensure_ascii=False) for one in parsed)
        return pa.array(texts, pa.string())
    return values.cast(pa.string())


def without_point(texts: pa.Array) -> pa.Array:
    """Turn `7.0` into `7`, as pandas writes integers beside gaps. Longer ones may be rounded."""
    return pc.replace_substring_regex(texts, r"^(-?\d{1,15})\.0$", r"\1")


def blanks_as_nulls(values: pa.Array) -> pa.Array:
    """Make nulls of NaN and of empty text, which is how pandas and CSV write a missing value."""
    if values.type in (pa.float32(), pa.float64()):
        return pc.if_else(pc.is_nan(values), None, values)
    if values.type == pa.string() and (empty := pc.equal(values, "")).true_count:
        return pc.if_else(empty, None, values)
    return values


def composed(values: pa.Array) -> pa.Array:
    """Put text into Unicode's form NFC. Other values stay as they are."""
    if values.type != pa.string():
        return values
    foreign = pc.invert(pc.string_is_ascii(values))
    if not foreign.true_count:
        return values
    texts = [unicodedata.normalize("NFC", text) for text in values.filter(foreign).to_pylist()]
    return pc.replace_with_mask(values, foreign, pa.array(texts, pa.string()))


def _canonical_json(text: str | bytes) -> Any:
    """Parse JSON to what a typed column would hold.

    7.0 is then 7, NaN is null, a null field is absent, and the fields have one order.
    """
    return json.loads(text, object_hook=_object, parse_float=_number, parse_constant=_constant)


def _object(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: fields[name] for name in sorted(fields) if fields[name] is not None}


def _number(text: str) -> int | float:
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _constant(name: str) -> float | None:
    return None if name == "NaN" else float(name)


def _has_struct(kind: pa.DataType) -> bool:
    return _has_struct(kind.value_type) if is_list(kind) else pa.types.is_struct(kind)


def _is_like_json(kind: pa.DataType) -> bool:
    """Whether JSON could have given this type."""
    if is_list(kind):
        return _is_like_json(kind.value_type)
    if pa.types.is_struct(kind):
        return all(_is_like_json(child.type) for child in kind)
    return pa.types.is_integer(kind) or kind in (pa.string(), pa.float64(), pa.bool_(), pa.null())
