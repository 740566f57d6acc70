"""Gives one form to values that mean the same, so that they can be compared by their hashes."""

import json
import unicodedata
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.samples.columns import is_list
from shardwright.core.samples.fields import find
from shardwright.core.samples.free_json import json_text


def canonical_json(text: str | bytes) -> Any:
    """Parse JSON to what a typed column would hold.

    7.0 is then 7, NaN is null, a null field is absent, and the fields have one order.
    """
    return json.loads(text, object_hook=_object, parse_float=_number, parse_constant=_constant)


def comparable(batch: pa.RecordBatch, name: str) -> pa.Array:
    """Return a column or nested field in the form that `dedup` and `decontaminate` compare.

    One odd row turns a column of structs into free JSON. So structs, and the fields within a
    column, are compared as the text that they would then have.
    """
    field, values, _ = find(batch, name, parse=canonical_json)
    within = name not in batch.schema.names and field.type != pa.string()
    if (within or _has_struct(field.type)) and _is_like_json(field.type):
        texts = pa.record_batch({"row": json_text({"value": one} for one in values.to_pylist())})
        values = find(texts, "row.value", parse=canonical_json).values
    return blanks_as_nulls(values)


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
