"""Columns in the Arrow layout that `datasets` expects, with the features that say what they are.

Only what the types cannot tell is declared. `datasets` infers the rest, each version in its own
spelling, which is why one result opens in old and new versions alike.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from shardwright.core.samples import columns
from shardwright.core.samples.nested import items_of, lists_of, recast, struct_of
from shardwright.core.samples.notes import Notes
from shardwright.core.samples.schemas import plain_type
from shardwright.util.errors import BuildError

MEDIA = ("Audio", "Video", "Pdf")
"""Carried over from a source that declares them. Newer kinds would not open in datasets 3."""
DTYPES = {
    "halffloat": "float16",
    "float": "float32",
    "double": "float64",
    "date32[day]": "date32",
    "date64[ms]": "date64",
}
"""Where `datasets` does not spell a type as Arrow does."""
ARRAY_RANKS = range(2, 6)
"""`datasets` has `Array2D` to `Array5D`."""


def stored_schema(fields: Sequence[pa.Field]) -> pa.Schema:
    """Make the schema of a shard, with the declared features in its metadata."""
    stored, declared = [], {}
    for field in fields:
        kind = to_stored(field, pa.nulls(0, field.type)).type
        feature = _feature(field, kind)
        stored.append(pa.field(field.name, kind, metadata=_extension(feature)))
        if feature:
            declared[field.name] = feature
    return pa.schema(stored, {"huggingface": json.dumps({"info": {"features": declared}})})


def to_stored(field: pa.Field, column: pa.Array) -> pa.Array:
    """Convert a column to the layout that `datasets` expects."""
    notes, kind = Notes.of(field), column.type
    if columns.is_list(kind) and (notes.within or columns.medium(field)):
        lengths, items = items_of(column)
        return lists_of(lengths, to_stored(field, items), column)
    if columns.medium(field):
        return struct_of(["bytes", "path"], [column, pa.nulls(len(column), pa.string())], column)
    if notes.within:
        children = map(to_stored, map(notes.child, kind), column.flatten())
        return struct_of(kind.names, list(children), column)
    if (shape := columns.tensor_shape(field)) is not None:
        return _as_arrays(column, shape)
    return recast(column, _supported(plain_type(kind), field.name))


def from_stored(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Flatten the batch's arrays again. `recast` undoes the rest of `to_stored`."""
    arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
    arrays |= {field.name: _flattened(field, arrays[field.name]) for field in schema}
    return pa.record_batch(arrays)


def _flattened(field: pa.Field, column: pa.Array) -> pa.Array:
    notes, shape = Notes.of(field), columns.tensor_shape(field)
    if notes.within and columns.is_list(column.type):
        lengths, items = items_of(column)
        return lists_of(lengths, _flattened(field, items), column)
    if notes.within:
        kind = columns.item_type(field.type)
        children = map(_flattened, map(notes.child, kind), column.flatten())
        return struct_of(kind.names, list(children), column)
    if shape is None or len(shape) == 1:
        return column
    values = column.drop_null()
    for _ in shape:
        values = values.flatten()
    return lists_of(columns.as_mask(column.is_valid()) * math.prod(shape), values, column)


def without_extensions(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Unwrap extension arrays, which Arrow makes if, and only if, `datasets` has been imported."""
    arrays = [getattr(column, "storage", column) for column in batch.columns]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def as_storage(batch: pa.RecordBatch) -> pa.RecordBatch:
    """As `without_extensions`, for a reader that has no schema."""
    arrays = [getattr(column, "storage", column) for column in batch.columns]
    return pa.RecordBatch.from_arrays(arrays, batch.schema.names)


def _feature(field: pa.Field, stored: pa.DataType) -> Any:
    """Describe the field as a feature of `datasets`, or give None if its type tells all."""
    notes, shape, names = Notes.of(field), columns.tensor_shape(field), columns.class_names(field)
    if shape is not None and len(shape) in ARRAY_RANKS:
        dtype = np.dtype(field.type.value_type.to_pandas_dtype()).name
        return {"shape": shape, "dtype": dtype, "_type": f"Array{len(shape)}D"}
    if notes.free_json:
        return {"_type": "Json"}
    if notes.within:  # `datasets` takes all of a column's feature, or none
        given = (_nested(notes.child(child)) for child in columns.item_type(field.type))
        pairs = zip(given, (child.type for child in columns.item_type(stored)), strict=True)
        children = {child.name: _feature(child, kind) or _plain(kind) for child, kind in pairs}
        return _within_lists(children, stored)
    if medium := columns.medium(field):
        return _within_lists({"_type": medium.title()}, stored)
    if names is not None:
        return _within_lists({"names": names, "_type": "ClassLabel"}, stored)
    if feature := notes.item_feature:
        return _within_lists(feature, stored) if feature["_type"] in MEDIA else None
    return None


def _nested(field: pa.Field) -> pa.Field:
    """Drop the notes that need an extension type, which Arrow sets on whole columns alone."""
    return replace(Notes.of(field), shape=None, free_json=False).on(field)


def _plain(kind: pa.DataType) -> Any:
    """Describe a type as the feature that `datasets` would infer."""
    item = columns.item_type(kind)
    if pa.types.is_struct(item):
        return _within_lists({child.name: _plain(child.type) for child in item}, kind)
    return _within_lists({"dtype": DTYPES.get(str(item), str(item)), "_type": "Value"}, kind)


def _within_lists(feature: dict[str, Any], kind: pa.DataType) -> Any:
    if not columns.is_list(kind):
        return feature
    # Not `List`, which datasets 3 cannot read.
    inner = _within_lists(feature, kind.value_type)
    if isinstance(inner, dict) and not isinstance(inner.get("_type"), str):
        return [inner]  # a `Sequence` of objects would be an object of lists
    return {"feature": inner, "length": getattr(kind, "list_size", -1), "_type": "Sequence"}


def _extension(feature: Any) -> dict[str, str] | None:
    """Give the field metadata that names the feature's extension type, if it has one."""
    if feature == {"_type": "Json"}:
        return {"ARROW:extension:name": "arrow.json", "ARROW:extension:metadata": ""}
    if not isinstance(feature, dict) or not isinstance(feature.get("shape"), list):
        return None
    return {
        "ARROW:extension:name": f"datasets.features.features.{feature['_type']}ExtensionType",
        "ARROW:extension:metadata": json.dumps([feature["shape"], feature["dtype"]]),
    }


def _as_arrays(column: pa.Array, shape: list[int]) -> pa.Array:
    """Nest a column of flat tensors into lists of lists."""
    if not shape:
        return pa.compute.list_element(column, 0)
    if len(shape) == 1:
        return column
    values, present = column.flatten(), columns.as_mask(column.is_valid())
    for axis in range(len(shape) - 1, 0, -1):
        values = lists_of(np.full(present.sum() * math.prod(shape[:axis]), shape[axis]), values)
    return lists_of(present * shape[0], values, column)


def _supported(kind: pa.DataType, name: str) -> pa.DataType:
    """Choose the nearest type that `datasets` has a feature for."""
    if pa.types.is_map(kind):
        kind = pa.list_(pa.struct({"key": kind.key_type, "value": kind.item_type}))
    if pa.types.is_struct(kind):
        return pa.struct([(child.name, _supported(child.type, name)) for child in kind])
    if columns.is_list(kind):
        item = _supported(kind.value_type, name)
        # To datasets 3, a fixed list of structs is a struct of lists.
        return pa.list_(item, -1 if pa.types.is_struct(item) else getattr(kind, "list_size", -1))
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return pa.decimal128(kind.precision, kind.scale)
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise BuildError(
            f"`datasets` has no feature for '{name}', which holds {kind}. Leave the column out "
            "with the step `select`."
        )
    return kind
