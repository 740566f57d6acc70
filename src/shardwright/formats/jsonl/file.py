"""Reads one JSON object a line.

Arrow's reader is quick, but rounds large integers, takes text for dates, and gives up on a whole
block for one broken line. So it is told the types, and gets only the blocks that it reads exactly.
The others are parsed line by line.
"""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json
from pydantic_core import from_json

from shardwright.config.text import TextSettings
from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.names import agree, configured, respell
from shardwright.core.samples.nested import inner_types
from shardwright.core.samples.notes import Notes
from shardwright.core.text_stream import TextStream
from shardwright.formats.jsonl import inference as shapes
from shardwright.formats.text.file import EXACT_IN_FLOAT, Rows, TextFile
from shardwright.util.errors import BadFile
from shardwright.util.text import is_utf8
from shardwright.util.threads import in_order

WHOLE_DOCUMENT = re.compile(rb"\s*(\[\s*\{|\{\r?\n)")
MOST_VALUES = 5_000_000
"""In one line. Each becomes a Python object."""
STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
INTEGER_MINUS_ZERO = re.compile(rb"-0[\s,\]}]")
NULL_FIELD = re.compile(rb'":(?<=\w":) ?null')
"""A field that is null, if its name ends in a letter or digit. Such a quote is within no text."""
MOST_ITEM_FIELDS = 16
"""Of an object in a list, if Arrow is to parse it."""
GUIDING_LINES, GUIDING_BYTES = 32, 1 << 16
"""The first lines of a block, up to either bound, say which types Arrow is told."""

FieldTypes = list[tuple[str, shapes.Column]]
"""The top-level fields of one file, in the order in which they first occur."""


@dataclass
class ParsedLines:
    """The objects in one block, each with its text, line number and position."""

    values: list[dict[str, Any]] = field(default_factory=list)
    texts: list[bytes] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    bad: dict[int, str] = field(default_factory=dict)
    table: pa.Table | None = None
    """The whole block, where Arrow read it. The rest then holds only its first lines, and the
    others show no other field or type."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.values)))


class JsonlFile(TextFile[FieldTypes]):
    def __init__(
        self, path: str, name: str, settings: TextSettings, key: str | None, threads: int = 1
    ) -> None:
        super().__init__(TextStream(path, settings.encoding), settings, key, threads)
        self._columns: dict[str, shapes.Column] = {}
        self._has_objects = False
        self._first_fault: str | None = None

    def read(self, schema: pa.Schema, infer: bool = False) -> Iterator[Rows]:
        for parsed in self._parse_blocks(schema):
            names = parsed.names
            if infer:
                self._learn(parsed, names)
            arrays = [_column(parsed, name, column) for name, column in _own_names(names, schema)]
            if parsed.table is None:
                yield Rows(arrays, np.array(parsed.positions, np.int64), parsed.bad)
            else:
                yield Rows(arrays, parsed.positions[0] + np.arange(len(parsed.table)), {})

    def _learn(self, parsed: ParsedLines, names: list[str]) -> None:
        if parsed.bad and self._first_fault is None:
            self._first_fault = next(iter(parsed.bad.values()))
        self._has_objects |= bool(parsed.values)
        for name in names:
            values = [""] if self.stays_text(name) else [row.get(name) for row in parsed.values]
            shapes.learn(self._columns.setdefault(name, {}), values, parsed.lines)
            if len(self._columns) > shapes.MOST_FIELDS:
                raise BadFile(f"its objects have over {shapes.MOST_FIELDS:,} different fields")

    def learnt(self) -> FieldTypes:
        if self._first_fault and not self._has_objects:
            raise BadFile(f"no line can be read as a JSON object ({self._first_fault})")
        return list(self._columns.items())

    @classmethod
    def unify_schemas(
        cls, inferred: Sequence[tuple[str, FieldTypes]], wanted: Wanted, key: str | None
    ) -> pa.Schema:
        headers = [[name for name, _ in fields] for _, fields in inferred]
        spellings = agree(headers, configured(wanted, key))
        columns: dict[str, shapes.Column] = {}
        for (path, fields), names in zip(inferred, headers, strict=True):
            spelt = respell(names, spellings)
            for name, column in fields:
                located = {
                    family: (f"line {line:,} of {path}", shape)
                    for family, (line, shape) in column.items()
                }
                shapes.merge(columns.setdefault(spelt[name], {}), located)
        unwanted = () if wanted is None else columns.keys() - wanted
        return shapes.unified_schema(columns | {name: {} for name in unwanted})

    def _parse_blocks(self, schema: pa.Schema) -> Iterator[ParsedLines]:
        if WHOLE_DOCUMENT.match(self.stream.head()):
            raise BadFile(
                "it is a JSON document, not one object a line. Read it with `format: datasets` "
                "and `builder: json`, or convert it with `jq -c '.[]'` if it is a list"
            )
        line = position = 0
        tried = in_order(lambda one: (one, _quick_table(one, schema)), self.stream, self.threads)
        for block, table in tried:
            if table is not None:
                parsed = _parse(_first_lines(block), line, position)
                parsed.table = table
                line += len(table)
                position += len(table)
            else:
                texts = block.split(b"\n")[:-1]
                parsed = _parse(texts, line, position)
                line += len(texts)
                position += len(parsed.values) + len(parsed.bad)
            yield parsed


def _own_names(names: Iterable[str], schema: pa.Schema) -> list[tuple[str | None, pa.Field]]:
    """Pair each column of `schema` with its spelling among `names`, if it is there."""
    own = {spelt: name for name, spelt in respell(sorted(names), schema.names).items()}
    return [(own.get(column.name), column) for column in schema]


def _first_lines(block: bytes) -> list[bytes]:
    return io.BytesIO(block).readlines(GUIDING_BYTES)[:GUIDING_LINES]


def _quick_table(block: bytes, target: pa.Schema) -> pa.Table | None:
    """Parse a block with Arrow, if each line is one object of plain values. It frees the GIL."""
    schema = _plain_schema(_parse(_first_lines(block), 0, 0))
    if not schema or not _casts_exactly(schema, target):
        return None
    lines = _count_object_lines(block)
    if lines is None or _may_swell(schema, lines, len(block)):
        return None
    try:
        table = arrow_json.read_json(
            pa.BufferReader(block),
            arrow_json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            arrow_json.ParseOptions(schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)  # Arrow's reader lets bytes pass that are not UTF-8
    except pa.ArrowException:
        return None
    is_exact = len(table) == lines and _keeps_numbers(table, block) and _keeps_objects(table, block)
    return table if is_exact else None


def _plain_schema(parsed: ParsedLines) -> pa.Schema | None:
    """Give the fields' types, unless a line is bad or a field has no plain type."""
    types = {}
    for name in parsed.names:
        types[name] = shapes.plain_type([row.get(name) for row in parsed.values])
        if types[name] is None:
            return None
    return None if parsed.bad else pa.schema(types)


def _count_object_lines(block: bytes) -> int | None:
    """Count the lines, if each starts with `{`, ends with `}` and is not too long."""
    raw = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(raw == ord("\n"))
    starts = np.concatenate([[0], ends[:-1] + 1])
    lasts = ends - 1 - (raw[ends - 1] == ord("\r"))
    fit = (raw[starts] == ord("{")) & (raw[lasts] == ord("}")) & (ends - starts < MOST_VALUES)
    return len(ends) if fit.all() else None


def _may_swell(schema: pa.Schema, lines: int, size: int) -> bool:
    """Whether Arrow could fill far more cells than the text has bytes.

    It gives each object all the fields of its type, even if it is empty or null.
    """
    kinds = inner_types(pa.struct(schema))
    items = (kind.value_type for kind in kinds if pa.types.is_list(kind))
    widest_item = max((len(inner_types(item)) for item in items), default=0)
    return len(kinds) * lines > size or widest_item > MOST_ITEM_FIELDS


def _keeps_numbers(table: pa.Table, block: bytes) -> bool:
    """Whether no number can have changed: large ones are rounded, and `-0` is 0 as an integer."""
    has_negative_zero = False
    for column in _at_all_depths(table.columns):
        if column.type in (pa.int64(), pa.float64()):
            numbers = column.to_numpy().astype(float)
            if not (abs(numbers) < EXACT_IN_FLOAT).all():
                return False
            has_negative_zero |= bool(np.signbit(numbers[numbers == 0]).any())
    return not (has_negative_zero and INTEGER_MINUS_ZERO.search(block))


def _keeps_objects(table: pa.Table, block: bytes) -> bool:
    """Whether no inner object lacks a field. Arrow adds it, as a null that the text lacks."""
    objects = (one for one in _at_all_depths(table.columns) if pa.types.is_struct(one.type))
    inner = sum(cells.null_count for one in objects for cells in one.flatten())
    outer = sum(column.null_count for column in table.columns)
    return inner == 0 or inner + outer == len(NULL_FIELD.findall(block))


def _at_all_depths(columns: Iterable[pa.ChunkedArray]) -> Iterator[pa.ChunkedArray]:
    """Yield the columns, and the items and fields within them, each without its nulls."""
    for column in map(pc.drop_null, columns):
        yield column
        if pa.types.is_list(column.type):
            yield from _at_all_depths([pc.list_flatten(column)])
        elif pa.types.is_struct(column.type):
            yield from _at_all_depths(column.flatten())


def _casts_exactly(schema: pa.Schema, target: pa.Schema) -> bool:
    """Whether a cast to `target` gives the values that parsing line by line would."""
    for name, column in _own_names(schema.names, target):
        kind = pa.null() if name is None else schema.field(name).type
        if kind == pa.null():
            continue
        widens = kind == pa.int64() and column.type in (pa.float64(), pa.string())
        if not (kind == column.type or widens) or Notes.of(column).free_json:
            return False
    return True


def _parse(texts: list[bytes], line: int, position: int) -> ParsedLines:
    """Parse lines one by one. `line` is the number of the line before the first."""
    parsed = ParsedLines()
    for text in texts:
        line += 1
        try:
            value = from_json(text) if len(text) <= MOST_VALUES else _value_or_error(text, line)
        except ValueError:
            text = text.removeprefix(codecs.BOM_UTF8).strip()  # as `cat` leaves them
            if not text:
                continue
            value = _value_or_error(text, line)
        if type(value) is dict:
            parsed.values.append(value)
            parsed.texts.append(text)
            parsed.lines.append(line)
            parsed.positions.append(position)
        elif isinstance(value, ValueError):
            parsed.bad[position] = str(value)
        else:
            parsed.bad[position] = f"not a JSON object: line {line:,}: {_excerpt(text)}"
        position += 1
    return parsed


def _value_or_error(text: bytes, line: int) -> Any:
    """Give the line's value, or an error that holds the reason for rejecting it."""
    if text.count(b",") > MOST_VALUES and STRING.sub(b"", text).count(b",") > MOST_VALUES:
        return ValueError(f"too many values: line {line:,} has over {MOST_VALUES:,}")
    try:
        return from_json(text)
    except ValueError as error:
        if not is_utf8(text):
            return ValueError(f"not UTF-8: line {line:,} is in another encoding than the rest")
        fault = str(error).replace("at line 1 column", "at column")
        return ValueError(f"broken JSON: line {line:,}, {fault}: {_excerpt(text)}")


def _excerpt(text: bytes) -> str:
    return repr(text[:60].decode(errors="replace"))


def _column(parsed: ParsedLines, name: str | None, column: pa.Field) -> pa.Array:
    """Make the array of `column` from the field `name`, or of nulls if there is none."""
    if name is None:
        return pa.nulls(len(parsed.values if parsed.table is None else parsed.table), column.type)
    if parsed.table is not None:
        cells = parsed.table[name]
        array = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()  # which copies
        return array.cast(column.type)
    values = [row.get(name) for row in parsed.values]
    if column.type == pa.string() and float in map(type, values):  # 1.10 stays as it was written
        values = [
            json.loads(text, parse_float=str)[name] if type(value) is float else value
            for value, text in zip(values, parsed.texts, strict=True)
        ]
    return shapes.to_array(values, column)
