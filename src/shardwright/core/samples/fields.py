"""Finds the values that a dotted name such as `metadata.language` means."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.samples.columns import KEY, class_names, describe, empty_batch, field_of
from shardwright.core.samples.notes import Notes
from shardwright.util.errors import BuildError, suggest

ID = pa.large_string()
"""Asks JSON for text or a whole number, either of them as text."""
TEXT = pa.string_view()
"""Asks JSON for any value, as text."""
FROM_JSON = {b"from_json": b""}
"""The metadata of a field that was found so."""
SCALARS = {
    ID: (str, int),
    pa.string(): (str,),
    pa.bool_(): (bool,),
    pa.int64(): (int, float),
    pa.float64(): (int, float),
}
WORDS = {str: "text", bool: "true or false", int: "a number", list: "a list", dict: "an object"}


class NestedValues(NamedTuple):
    field: pa.Field
    values: pa.Array
    faults: dict[int, str]
    """The rows whose JSON holds something of another type there, or is no JSON."""


def possible_columns(name: str) -> Iterator[str]:
    """Yield the columns that a dotted name may start with, longest first: names may hold dots."""
    while name:
        yield name
        name = name.rpartition(".")[0]


def all_possible_columns(names: Iterable[str | None]) -> set[str]:
    return {column for name in names for column in possible_columns(name or "")}


def schema_with_fields(schema: pa.Schema, names: Iterable[str]) -> pa.Schema:
    return with_fields(empty_batch(schema), names).schema


def find(
    batch: pa.RecordBatch,
    name: str,
    expected: pa.DataType | None = TEXT,
    parse: Callable[[Any], Any] = json.loads,
) -> NestedValues:
    """Return the values that a dotted name means. A field that a sample lacks is null.

    JSON has no types to go by, so there the caller says which of `SCALARS` it expects. With None,
    it asks only whether there is a value.
    """
    column = next((c for c in possible_columns(name) if c in batch.schema.names), name)
    field, values = field_of(batch.schema, column), batch[column]
    path = name[len(column) :].split(".")[1:]
    while not Notes.of(field).free_json:
        if not path or pa.types.is_null(field.type):
            return NestedValues(field.with_name(name), values, {})
        if field.type in (pa.string(), pa.binary()) and Notes.of(field).image is None:
            break
        field, values = _child(field, values, path)
    return _in_json(name, values, path, expected, parse)


def with_fields(batch: pa.RecordBatch, names: Iterable[str]) -> pa.RecordBatch:
    """Add a column for each of the names that means a field within a column."""
    for name in dict.fromkeys(names):
        known = batch.schema.names
        if name not in known and any(column in known for column in possible_columns(name)):
            field, values, _ = find(batch, name)
            batch = batch.add_column([*known, KEY].index(KEY), field, values)
    return batch


def as_text(field: pa.Field, values: pa.Array) -> pa.Array:
    """Return single values as text. A class goes by its name."""
    if classes := class_names(field):
        numbers = pa.array(range(len(classes)), values.type)
        return pa.array(classes, pa.string()).take(pc.index_in(values, numbers))
    if field.type == pa.float64():  # pandas' ids beside nulls, which would read 1.2345678901e+10
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
        digits = pc.if_else(whole, values, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(digits, values.cast(pa.string()))
    return values.cast(pa.string())


def _child(field: pa.Field, values: pa.Array, path: list[str]) -> tuple[pa.Field, pa.Array]:
    """Step into a struct or map, and take the child's name off `path`."""
    kind, rest = field.type, ".".join(path)
    if pa.types.is_map(kind) and kind.key_type == pa.string():
        key = path.pop(0)
        return pa.field(key, kind.item_type), pc.map_lookup(values, key, "first")
    if not pa.types.is_struct(kind):
        raise BuildError(f"'{field.name}' is {describe(field)}, which has no field '{rest}'.")
    name = next((name for name in possible_columns(rest) if name in kind.names), None)
    if name is None:
        raise BuildError(f"'{field.name}' has no field '{rest}'. {suggest(path[0], kind.names)}")
    del path[: name.count(".") + 1]
    return Notes.of(field).child(kind.field(name)), pc.struct_field(values, [name])


def _in_json(
    name: str,
    texts: pa.Array,
    path: list[str],
    expected: pa.DataType | None,
    parse: Callable[[Any], Any],
) -> NestedValues:
    values: list[Any] = []
    faults = {}
    for row, text in enumerate(texts.to_pylist()):
        try:
            value = None if text is None else parse(text)
        except (ValueError, RecursionError):
            value, faults[row] = None, f"'{name}' cannot be read: its text is not JSON"
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None and expected is None:
            value = True
        elif value is not None and expected == TEXT:
            value = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        elif value is not None and type(value) not in SCALARS[expected]:
            what = WORDS.get(type(value), WORDS[int])
            value, faults[row] = None, f"'{name}' cannot be compared: it is {what}"
        values.append(value)
    kind = expected or pa.bool_()
    if kind == TEXT:
        encoded = [None if text is None else text.encode(errors="replace") for text in values]
        field = pa.field(name, pa.string(), metadata=FROM_JSON)
        return NestedValues(field, pa.array(encoded, pa.string()), faults)
    if kind == ID:
        kind, values = pa.string(), [None if value is None else str(value) for value in values]
    elif kind in (pa.int64(), pa.float64()):
        whole = all(type(v) is int and abs(v) < 2**63 for v in values if v is not None)
        if kind == pa.float64() or not whole:
            kind, values = pa.float64(), [None if v is None else float(str(v)) for v in values]
    return NestedValues(pa.field(name, kind), pa.array(values, kind), faults)
