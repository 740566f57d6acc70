"""Learns the types of JSON values, column by column, and turns the values into Arrow arrays.

A column whose objects differ in their fields, or in the kinds of their values, is free-form. No
Arrow type would give it back as it was written, so each of its cells is kept as JSON text.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import chain
from typing import Any

import pyarrow as pa

from shardwright.core.samples.free_json import json_text
from shardwright.core.samples.notes import Notes
from shardwright.formats.text.file import EXACT_IN_FLOAT
from shardwright.util.errors import BuildError

MOST_FIELDS = 1000
MOST_DEPTH = 16

Shape = Any
"""None where only nulls were seen, `[item]`, `{name: shape}`, `FREE`, or a key of `TYPES`."""
FREE = "free"
TYPES = {
    None: pa.null(),
    "text": pa.string(),
    "bool": pa.bool_(),
    "int": pa.int64(),
    "long": pa.int64(),  # too large for a float
    "float": pa.float64(),
    "huge": pa.string(),  # numbers that no one type holds
}
NUMBERS = ("int", "long", "float", "huge")
FAMILIES = {str: "text", bool: "true or false", list: "a list", dict: "an object"}

Column = dict[str, tuple[Any, Shape]]
"""For each family of values in a column, such as `a list`: where it came first, and its shape."""


def learn(column: Column, values: Sequence[Any], places: Sequence[Any]) -> None:
    """Add the shapes of `values` to `column`. `places` says where each value stands."""
    types = list(map(type, values))
    for kind in dict.fromkeys(types):
        if kind is not type(None):
            shape = _shape([value for value in values if type(value) is kind], 0)
            merge(column, {FAMILIES.get(kind, "a number"): (places[types.index(kind)], shape)})


def merge(column: Column, later: Column) -> None:
    """Widen `column` by what was seen later."""
    for family, (place, shape) in later.items():
        first, known = column.get(family, (place, None))
        column[family] = first, _join(known, shape)


def unified_schema(columns: Mapping[str, Column], hint: str = "") -> pa.Schema:
    """Make the columns' fields, or raise for all conflicts. Places are worded for that error."""
    if mixed := [name for name, column in columns.items() if len(column) > 1]:
        one, other, *_ = (f"{family} in {at}" for family, (at, _) in columns[mixed[0]].items())
        more = " Other fields are mixed too." if mixed[1:] else ""
        raise BuildError(
            f"The field '{mixed[0]}' is {one} but {other}.{more} Mend the values, or keep them as "
            f"text with `text_columns: {json.dumps(mixed, ensure_ascii=False)}`.{hint}"
        )
    return pa.schema(_field(name, column) for name, column in columns.items())


def _field(name: str, column: Column) -> pa.Field:
    shape = next((shape for _, shape in column.values()), None)
    return Notes(free_json=shape == FREE).field(name, _arrow_type(shape))


def to_array(values: list[Any], field: pa.Field) -> pa.Array:
    """Make the field's array. In a column of text, any other value becomes its JSON."""
    if Notes.of(field).free_json:
        return json_text(values)
    try:
        return pa.array(values, field.type)
    except pa.ArrowTypeError:
        texts = zip(values, json_text(values).to_pylist(), strict=True)
        return pa.array([value if type(value) is str else text for value, text in texts])


def plain_type(values: list[Any]) -> pa.DataType | None:
    """The type of values that are all null, or of one simple kind, or lists or objects of such."""
    shape = _shape(values, 0)
    return _arrow_type(shape) if shape is None or _is_plain(shape) else None


def _is_plain(shape: Shape) -> bool:
    if isinstance(shape, list):
        return _is_plain(shape[0])
    if isinstance(shape, dict):
        return all(map(_is_plain, shape.values()))
    return shape in ("text", "bool", "int", "float")


def _shape(values: list[Any], depth: int) -> Shape:
    kinds = set(map(type, values))
    if len(kinds) != 1:
        groups = ([value for value in values if type(value) is kind] for kind in kinds)
        return reduce(_join, (_shape(group, depth) for group in groups), None)
    (kind,) = kinds
    if kind is int:
        low, high = min(values), max(values)
        if low < -(2**63) or high >= 2**63:
            return "huge"
        return "long" if max(-low, high) > EXACT_IN_FLOAT else "int"
    if kind not in (list, dict):
        return {str: "text", bool: "bool", float: "float"}.get(kind)
    if depth >= MOST_DEPTH:
        return FREE
    if kind is list:
        return _list(_shape(list(chain.from_iterable(values)), depth + 1))
    names = values[0].keys()
    if not 0 < len(names) <= MOST_FIELDS or any(value.keys() != names for value in values):
        return FREE
    return _object((name, _shape([value[name] for value in values], depth + 1)) for name in names)


def _join(one: Shape, other: Shape) -> Shape:
    """Give the narrowest shape that holds both."""
    if one is None:
        return other
    if other is None or one == other:
        return one
    if isinstance(one, list) and isinstance(other, list):
        return _list(_join(one[0], other[0]))
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        return _object((name, _join(shape, other[name])) for name, shape in one.items())
    if one in NUMBERS and other in NUMBERS:
        if "int" not in (one, other):
            return "huge"
        return other if one == "int" else one
    return FREE


def _list(item: Shape) -> Shape:
    return FREE if item in (FREE, "huge") else [item]


def _object(fields: Iterable[tuple[str, Shape]]) -> Shape:
    shapes = dict(fields)
    if shapes.get("tool_calls") not in (None, [None]):  # a type would turn an argument 1 into 1.0
        return FREE
    return FREE if FREE in shapes.values() or "huge" in shapes.values() else shapes


def _arrow_type(shape: Shape) -> pa.DataType:
    if isinstance(shape, list):
        return pa.list_(_arrow_type(shape[0]))
    if isinstance(shape, dict):
        return pa.struct((name, _arrow_type(inner)) for name, inner in shape.items())
    return pa.string() if shape == FREE else TYPES[shape]
