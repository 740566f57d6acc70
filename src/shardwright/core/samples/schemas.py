"""Makes one schema out of those of many typed files, and fits their batches to it."""

import json
import reprlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic_core import from_json

from shardwright.core.samples.columns import (
    KEY,
    Wanted,
    class_names,
    describe,
    image_field,
    is_list,
    is_number,
    make_batch,
    media_field,
    medium,
    row_keys,
    tensor_field,
    user_fields,
)
from shardwright.core.samples.free_json import json_text
from shardwright.core.samples.names import respell
from shardwright.core.samples.nested import is_file, recast
from shardwright.core.samples.notes import Notes
from shardwright.util.errors import BadFile, BuildError

FILE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Strip from a type what is only a matter of storage: dictionaries, offsets, item names."""
    types = pa.types
    if isinstance(kind, pa.UuidType):
        return pa.string()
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
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.ListViewType | pa.LargeListViewType):
        return pa.list_(plain_type(kind.value_type))
    if types.is_struct(kind):
        return pa.struct([(field.name, plain_type(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.map_(plain_type(kind.key_type), plain_type(kind.item_type))
    return kind


def plain_field(field: pa.Field, feature: Any = None) -> pa.Field:
    """Turn a file's field into one of plain type, with notes for what the type cannot say.

    `feature` is what a file from the Hugging Face hub declares for the column.
    """
    if isinstance(field.type, pa.JsonType) or is_json_list(field.type):
        return Notes(free_json=True).field(field.name, pa.string())
    if isinstance(field.type, pa.FixedShapeTensorType) and is_number(field.type.value_type):
        stored = field.type.shape
        shape = [stored[axis] for axis in field.type.permutation or range(len(stored))]
        return tensor_field(field.name, field.type.value_type, shape)
    kind = item = plain_type(field.type)
    inner = feature
    while is_list(item):
        item, inner = item.value_type, _item_feature(inner)
    declared = inner.get("_type") if isinstance(inner, dict) else None
    if is_file(item) and declared not in (None, "Image"):  # Audio, Video, Pdf
        notes, item = Notes(feature=json.loads(json.dumps(feature, sort_keys=True))), FILE
    elif is_file(kind):
        return image_field(field.name)
    elif is_file(item) and declared:
        notes, item = Notes(images=True), pa.binary()
    elif declared == "ClassLabel" and inner.get("names") and pa.types.is_integer(item):
        notes, item = Notes(classes=list(inner["names"])), pa.int64()
    elif pa.types.is_struct(item) and (within := _declared_within(item, inner)):
        notes = Notes(within={name: Notes.of(child) for name, child in within.items()})
        item = pa.struct([(child.name, within.get(child.name, child).type) for child in item])
    else:
        return pa.field(field.name, kind)
    while is_list(kind):
        kind, item = kind.value_type, pa.list_(item)
    return notes.field(field.name, item)


def _declared_within(kind: pa.StructType, feature: Any) -> dict[str, pa.Field]:
    """Return the struct's fields that are more than their types say."""
    if not isinstance(feature, dict):
        return {}
    if feature.get("_type") == "Sequence":  # of objects, which is stored as an object of lists
        feature = {name: [item] for name, item in feature["feature"].items()}
    children = (plain_field(child, feature[child.name]) for child in kind if child.name in feature)
    return {child.name: child for child in children if child.metadata}


def is_json_list(kind: pa.DataType) -> bool:
    """Tell whether it is a list of JSON values, as `datasets` stores the messages of a chat."""
    return pa.types.is_list(kind) and isinstance(kind.value_type, pa.JsonType)


def hub_features(schema: pa.Schema) -> dict[str, Any]:
    try:
        return dict(json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError):
        return {}


def _item_feature(feature: Any) -> Any:
    """Return a list feature's item. `datasets` spells a list as `[item]`, `Sequence` or `List`."""
    if isinstance(feature, list):
        return feature[0] if feature else None
    return feature.get("feature") if isinstance(feature, dict) else None


def respelt(schema: pa.Schema, spellings: Iterable[str]) -> pa.Schema:
    names = respell(schema.names, spellings)
    return pa.schema(field.with_name(names[field.name]) for field in schema)


def with_own_keys(schema: pa.Schema, key_column: str | None) -> pa.Schema:
    """Return the columns to read: a unified schema, and the file's `__key__` if that is chosen."""
    return schema.append(pa.field(KEY, pa.string())) if key_column == KEY else schema


def numbered_batch(
    schema: pa.Schema, arrays: list[pa.Array], input_name: str, positions: NDArray[np.int64]
) -> pa.RecordBatch:
    """Make a batch from the columns of `with_own_keys`. A row's default key is its number."""
    keys = arrays[-1] if len(arrays) > len(schema) else row_keys(input_name, positions)
    return make_batch(schema, arrays[: len(schema)], keys, positions)


def as_blank(field: pa.Field) -> pa.Field:
    """Mark a column that has no value in its file. Its type then yields to any other."""
    return replace(Notes.of(field), blank=True).on(field)


def unify(
    schemas: Iterable[tuple[str, pa.Schema]],
    wanted: Wanted,
    hint: str = "Rewrite or `exclude` one of the files",
) -> pa.Schema:
    """Return the narrowest schema that holds every file's columns, from (path, schema) pairs."""
    found: dict[str, list[tuple[str, pa.Field]]] = {}
    for path, schema in schemas:
        for field in user_fields(schema):
            found.setdefault(field.name, []).append((path, field))
    return pa.schema(
        _unify_column(fields, wanted is None or name in wanted, hint)
        for name, fields in found.items()
    )


def _unify_column(fields: list[tuple[str, pa.Field]], wanted: bool, hint: str) -> pa.Field:
    typed = [(path, field) for path, field in fields if not pa.types.is_null(field.type)]
    filled = [(path, field) for path, field in typed if not Notes.of(field).blank]
    if not filled:
        field = (typed or fields)[0][1]
        return replace(Notes.of(field), blank=False).field(field.name, field.type)
    unified = filled[0][1]
    for path, field in filled[1:]:
        wider = _widen(unified, field)
        if wider is None and wanted:
            rival = next((pair for pair in filled if _widen(pair[1], field) is None), filled[0])
            raise _conflict(*rival, path, field, hint)
        if wider is not None:
            unified = wider
    return unified


def _conflict(
    path: str, field: pa.Field, other_path: str, other: pa.Field, hint: str
) -> BuildError:
    tokenizers = Notes.of(field).tokenizer, Notes.of(other).tokenizer
    if tokenizers[0] and tokenizers[1]:
        return BuildError(
            f"The column '{field.name}' has ids of the tokenizer '{tokenizers[0]['name']}' in "
            f"{path} but of another, '{tokenizers[1]['name']}', in {other_path}, so one id would "
            "stand for two tokens. Give both one `tokenize.model` and `revision`."
        )
    one, two = (
        f"labelled {reprlib.repr(class_names(f))}" if class_names(f) else describe(f)
        for f in (field, other)
    )
    return BuildError(
        f"The column '{field.name}' is {one} in {path} but {two} in {other_path}. {hint}, "
        "or leave the column out with the step `select`."
    )


def _widen(one: pa.Field, other: pa.Field) -> pa.Field | None:
    """Return a field that holds the values of both, or None if there is none."""
    if one.equals(other, check_metadata=True):
        return one
    media = medium(one), medium(other)
    if one.type == other.type == pa.binary() and media[0] and media[1]:
        return media_field(one.name, media[0]) if media[0] == media[1] else None
    if Notes.of(one).free_json != Notes.of(other).free_json:
        free, typed = (one, other) if Notes.of(one).free_json else (other, one)
        return free if fits_json(typed) else None
    tokenizers = [Notes.of(field).tokenizer for field in (one, other)]
    if len({tokenizer["vocabulary"] for tokenizer in tokenizers if tokenizer}) > 1:
        return None
    if Notes.of(one).shape != Notes.of(other).shape:
        return None
    within = Notes.of(one).within
    if within and Notes.of(other).within not in (None, within):
        return None
    names = class_names(one), class_names(other)
    if all(names) and names[0] != names[1]:
        return None
    if {one.type, other.type} == {pa.string(), pa.binary()}:
        return None
    try:
        both = [pa.schema([one]), pa.schema([other])]
        kind = pa.unify_schemas(both, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None
    with_notes = one if one.metadata else other
    if any(names) and kind != with_notes.type:
        return None
    return with_notes.with_type(kind)


def fits_json(field: pa.Field) -> bool:
    """Whether it holds lists or objects that JSON can spell as they are."""

    def fits(kind: pa.DataType) -> bool:
        if is_list(kind) or pa.types.is_struct(kind):
            return all(fits(kind.field(number).type) for number in range(kind.num_fields))
        return is_number(kind) or kind in (pa.string(), pa.null())

    return pa.types.is_nested(field.type) and not field.metadata and fits(field.type)


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> list[pa.Array]:
    """Cast the batch's columns to the types of `schema`. One that it lacks is null."""
    arrays, own = [], dict(zip(batch.schema.names, batch.columns, strict=True))
    for field in schema:
        column = own.get(field.name, pa.nulls(len(batch)))
        if is_json_list(column.type):
            column = json_text(map(_json_items, column.to_pylist()))
        elif pa.types.is_nested(column.type) and Notes.of(field).free_json:
            column = json_text(recast(column, plain_type(column.type)).to_pylist())
        try:
            arrays.append(recast(column, field.type))
        except pa.ArrowException as error:
            raise BadFile(
                f"its column '{field.name}' does not fit {describe(field)}, which the other "
                f"files need ({error})"
            ) from None
    return arrays


def _json_items(texts: list[str | None] | None) -> list[Any] | None:
    """Parse a list of JSON values. A broken one gives None, and `typed_rows` rejects its row."""
    with suppress(ValueError):
        return None if texts is None else [from_json(text or "null") for text in texts]
    return None
