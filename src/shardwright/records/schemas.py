"""Makes one schema out of those of many typed files, and fits their batches to it."""

import json
import re
import reprlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.base.errors import BadFile, BuildError
from shardwright.records.columns import (
    KEY,
    Wanted,
    class_names,
    describe,
    holds_images,
    image_field,
    is_image,
    is_list,
    label_field,
    make_batch,
    row_keys,
    user_fields,
)
from shardwright.records.names import respell
from shardwright.records.notes import Notes

FILE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type without what is only a matter of storage: dictionaries, offsets, item names."""
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return plain_type(kind.storage_type)
    if types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if types.is_large_string(kind) or types.is_string_view(kind):
        return pa.string()
    if (
        types.is_large_binary(kind)
        or types.is_binary_view(kind)
        or types.is_fixed_size_binary(kind)
    ):
        return pa.binary()
    if types.is_fixed_size_list(kind):
        return pa.list_(plain_type(kind.value_type), kind.list_size)
    if types.is_list(kind) or types.is_large_list(kind):
        return pa.list_(plain_type(kind.value_type))
    if types.is_struct(kind):
        return pa.struct([(field.name, plain_type(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.map_(plain_type(kind.key_type), plain_type(kind.item_type))
    return kind


def plain_field(field: pa.Field, feature: Any = None) -> pa.Field:
    """`feature` is what a file from the Hugging Face hub declares for the column."""
    if isinstance(field.type, pa.JsonType):
        return Notes(free_json=True).field(field.name, pa.string())
    kind = plain_type(field.type)
    item = kind.value_type if is_list(kind) else kind
    inner = (_item_feature(feature) if is_list(kind) else feature) or {}
    declared = inner.get("_type") if isinstance(inner, dict) else None
    if is_file(item) and declared not in (None, "Image"):  # Audio, Video, Pdf
        kind = pa.list_(FILE) if is_list(kind) else FILE
        return Notes(feature=json.loads(json.dumps(feature, sort_keys=True))).field(
            field.name, kind
        )
    if is_file(kind):
        return image_field(field.name)
    if is_file(item) and declared:
        return Notes(images=True).field(field.name, pa.list_(pa.binary()))
    if declared == "ClassLabel" and inner.get("names") and pa.types.is_integer(item):
        labels = label_field(field.name, inner["names"])
        return labels.with_type(pa.list_(labels.type)) if is_list(kind) else labels
    return pa.field(field.name, kind)


def is_file(kind: pa.DataType) -> bool:
    """Whether it is the hub's way to store a file in a cell."""
    return pa.types.is_struct(kind) and sorted(child.name for child in kind) == ["bytes", "path"]


def hub_features(schema: pa.Schema) -> dict[str, Any]:
    try:
        return dict(json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError):
        return {}


def _item_feature(feature: Any) -> Any:
    """Versions of `datasets` spell a list as `[item]`, `Sequence` or `List`."""
    if isinstance(feature, list):
        return feature[0] if feature else None
    return feature.get("feature") if isinstance(feature, dict) else None


def respelt(schema: pa.Schema, spellings: Iterable[str]) -> pa.Schema:
    names = respell(schema.names, spellings)
    return pa.schema(field.with_name(names[field.name]) for field in schema)


def with_own_keys(schema: pa.Schema, key_column: str | None) -> pa.Schema:
    """The columns to read. A file's own `__key__` is not in a settled schema, but may be chosen."""
    return schema.append(pa.field(KEY, pa.string())) if key_column == KEY else schema


def numbered_batch(
    schema: pa.Schema, arrays: list[pa.Array], input_name: str, positions: NDArray[np.int64]
) -> pa.RecordBatch:
    """A batch from the columns of `with_own_keys`. Without its own, a row's key is its number."""
    keys = arrays[-1] if len(arrays) > len(schema) else row_keys(input_name, positions)
    return make_batch(schema, arrays[: len(schema)], keys, positions)


def as_blank(field: pa.Field) -> pa.Field:
    """Mark a column that has no value in its file. Its type then yields to any other."""
    return replace(Notes.of(field), blank=True).on(field)


def unify(schemas: Iterable[tuple[str, pa.Schema]], wanted: Wanted) -> pa.Schema:
    """The narrowest schema that holds every file's columns. `schemas` pairs each with its path."""
    found: dict[str, list[tuple[str, pa.Field]]] = {}
    for path, schema in schemas:
        for field in user_fields(schema):
            found.setdefault(field.name, []).append((path, field))
    return pa.schema(
        _unify_column(fields, wanted is None or name in wanted) for name, fields in found.items()
    )


def _unify_column(fields: list[tuple[str, pa.Field]], wanted: bool) -> pa.Field:
    typed = [(path, field) for path, field in fields if not pa.types.is_null(field.type)]
    filled = [(path, field) for path, field in typed if not Notes.of(field).blank]
    if not filled:
        field = (typed or fields)[0][1]
        return replace(Notes.of(field), blank=False).field(field.name, field.type)
    settled = filled[0][1]
    for path, field in filled[1:]:
        wider = _widen(settled, field)
        if wider is None and wanted:
            rival = next((pair for pair in filled if _widen(pair[1], field) is None), filled[0])
            raise _conflict(*rival, path, field)
        settled = wider or settled
    return settled


def _conflict(path: str, field: pa.Field, other_path: str, other: pa.Field) -> BuildError:
    one, two = (
        f"labelled {reprlib.repr(class_names(f))}" if class_names(f) else describe(f)
        for f in (field, other)
    )
    return BuildError(
        f"The column '{field.name}' is {one} in {path} but {two} in {other_path}. Rewrite or "
        "`exclude` one of the files, or leave the column out with the step `select`."
    )


def _widen(one: pa.Field, other: pa.Field) -> pa.Field | None:
    if one.equals(other, check_metadata=True):
        return one
    if is_image(one) and is_image(other):
        return image_field(one.name)
    if Notes.of(one).free_json != Notes.of(other).free_json:
        return None
    names = class_names(one), class_names(other)
    if (all(names) and names[0] != names[1]) or {one.type, other.type} == {
        pa.string(),
        pa.binary(),
    }:
        return None
    try:
        both = [pa.schema([one]), pa.schema([other])]
        kind = pa.unify_schemas(both, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None
    noted = one if one.metadata else other
    if any(names) and kind != noted.type:
        return None
    return noted.with_type(kind)


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> list[pa.Array]:
    """The batch's columns in the types of `schema`. One that it lacks is null."""
    arrays = []
    for field in schema:
        if field.name not in batch.schema.names or batch[field.name].null_count == len(batch):
            arrays.append(pa.nulls(len(batch), field.type))
            continue
        column = _file_bytes(batch[field.name]) if holds_images(field) else batch[field.name]
        try:
            arrays.append(column if column.type == field.type else column.cast(field.type))
        except pa.ArrowException as error:
            raise BadFile(
                f"its column '{field.name}' does not fit {describe(field)}, which the other "
                f"files need ({error})"
            ) from None
    return arrays


def linked_images(batch: pa.RecordBatch, schema: pa.Schema) -> dict[int, str]:
    """The reason for rejecting each row with an image that is only a path."""
    reasons = {}
    for name in (f.name for f in schema if holds_images(f) and f.name in batch.schema.names):
        files, rows = batch[name], pa.array(range(len(batch)))
        if pa.types.is_nested(files.type) and not pa.types.is_struct(files.type):
            files, rows = files.flatten(), pc.list_parent_indices(files)
        if is_file(files.type):
            paths = pc.struct_field(files, "path")
            linked = pc.and_(pc.struct_field(files, "bytes").is_null(), paths.is_valid())
            for row, path in zip(rows.filter(linked), paths.filter(linked), strict=True):
                file_name = re.split(r"[/\\]", path.as_py())[-1]
                reasons[row.as_py()] = (
                    f"image not in the file: '{name}' has only a path, to '{file_name}'"
                )
    return reasons


def _file_bytes(column: pa.Array) -> pa.Array:
    if is_file(column.type):
        return pc.struct_field(column, "bytes")
    if not pa.types.is_nested(column.type):
        return column
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    offsets = pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32())
    return pa.ListArray.from_arrays(offsets, _file_bytes(column.flatten()), mask=column.is_null())
