"""Learns the types of JSON values, column by column, and turns the values into Arrow arrays."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from shardwright.base.errors import BuildError
from shardwright.readers.text.kinds import EXACT_IN_FLOAT, common_type

MOST_FIELDS = 1000
"""An object with more names than this is a map, such as word counts. It is kept as JSON text."""
MOST_DEPTH = 16

KINDS = {str: "text", bool: "bool", int: "int", float: "float", list: "list", dict: "object"}
WORDS = {"text": "text", "bool": "true or false", "list": "a list", "object": "an object"}


class Shape:
    """What was seen at one place in the records: each kind of value, and where it came first."""

    def __init__(self) -> None:
        self.kinds: dict[str, tuple[str, int]] = {}
        self.fields: dict[str, Shape] = {}
        self.items: Shape | None = None
        self.as_text = False

    def learn(self, values: Sequence[Any], lines: Sequence[int], depth: int = 0) -> None:
        """`lines` holds each value's line."""
        if self.as_text:
            return
        types = set(map(type, values))
        for kind in (kind for kind in KINDS if kind in types):
            own, own_lines = values, lines
            if len(types) > 1:
                places = [place for place, value in enumerate(values) if type(value) is kind]
                own, own_lines = [values[p] for p in places], [lines[p] for p in places]
            self.kinds.setdefault(_size(own) if kind is int else KINDS[kind], ("", own_lines[0]))
            if kind in (list, dict) and depth >= MOST_DEPTH:
                self.as_text = True
            elif kind is list:
                self.items = self.items or Shape()
                item_lines = np.repeat(own_lines, list(map(len, own)))
                self.items.learn(list(chain.from_iterable(own)), item_lines, depth + 1)  # type: ignore[arg-type]
            elif kind is dict:
                for name in self._add_fields(chain.from_iterable(own)):
                    cells = [value.get(name) for value in own]
                    self.fields[name].learn(cells, own_lines, depth + 1)

    def _add_fields(self, names: Iterator[str]) -> list[str]:
        distinct = dict.fromkeys(names)
        if self.as_text or len(distinct.keys() | self.fields.keys()) > MOST_FIELDS:
            self.as_text, self.fields = True, {}
            return []
        self.fields |= {name: Shape() for name in distinct if name not in self.fields}
        return list(distinct)

    def to_json(self) -> list[Any]:
        return [
            {kind: int(line) for kind, (_, line) in self.kinds.items()},
            [[name, field.to_json()] for name, field in self.fields.items()],
            self.items and self.items.to_json(),
            self.as_text,
        ]

    def merge(self, other: list[Any], path: str) -> None:
        """Add what `to_json` gave for the file at `path`."""
        kinds, fields, items, as_text = other
        self.as_text |= as_text
        self.kinds = {kind: (path, line) for kind, line in kinds.items()} | self.kinds
        if self._add_fields(name for name, _ in fields):
            for name, field in fields:
                self.fields[name].merge(field, path)
        if items:
            self.items = self.items or Shape()
            self.items.merge(items, path)

    def arrow_type(self, column: str, place: str = "") -> pa.DataType:
        if self.as_text:
            return pa.string()
        families = {WORDS.get(kind, "a number"): at for kind, at in sorted(self.kinds.items())}
        if len(families) > 1:
            one, other, *_ = (
                f"{words} in line {line:,} of {path}"
                for words, (path, line) in sorted(families.items(), key=lambda pair: pair[1])
            )
            raise BuildError(
                f"The field '{column}{place}' is {one} but {other}. Mend one of them, or keep "
                f"the column as text with `text_columns: [{column}]`."
            )
        if self.items:
            return pa.list_(self.items.arrow_type(column, f"{place}[]"))
        if self.fields:
            return pa.struct(
                (name, field.arrow_type(column, f"{place}.{name}"))
                for name, field in self.fields.items()
            )
        return common_type(self.kinds) if self.kinds else pa.null()


def _size(integers: Sequence[int]) -> str:
    low, high = min(integers), max(integers)
    if low < -(2**63) or high >= 2**63:
        return "huge"
    return "long" if max(-low, high) > EXACT_IN_FLOAT else "int"


def to_array(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Where text is expected, any other value becomes its JSON."""
    try:
        return pa.array(values, kind)
    except pa.ArrowTypeError:
        return pa.array([_with_text(value, kind) for value in values], kind)


def _with_text(value: Any, kind: pa.DataType) -> Any:
    if value is None or isinstance(value, str):
        return value
    if kind == pa.string():
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if isinstance(value, list):
        return [_with_text(item, kind.value_type) for item in value]
    if isinstance(value, dict):
        return {field.name: _with_text(value.get(field.name), field.type) for field in kind}
    return value
