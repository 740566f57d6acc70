"""Reads one JSON object a line.

Arrow's reader is quick, but rounds large integers, takes text for dates, and gives up on a whole
block for one broken line. So it is told the types, and gets only the blocks that it reads exactly.
"""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json
from pydantic_core import from_json

from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.names import agree, configured, respell
from shardwright.core.samples.notes import Notes
from shardwright.core.text_stream import TextStream
from shardwright.formats.csv.inference import EXACT_IN_FLOAT
from shardwright.formats.jsonl import inference as shapes
from shardwright.formats.text.file import Rows, TextFile
from shardwright.formats.text.settings import TextSettings
from shardwright.util.errors import BadFile
from shardwright.util.text import is_utf8
from shardwright.util.threads import in_order

WHOLE_DOCUMENT = re.compile(rb"\s*(\[\s*\{|\{\r?\n)")
MOST_VALUES = 5_000_000
"""In one line. Each becomes a Python object."""
STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
PLAIN = {float: pa.float64(), int: pa.int64(), str: pa.string(), bool: pa.bool_()}
GUIDING_LINES = 32
"""The first so many lines of a block say which types Arrow is told."""


@dataclass
class Records:
    values: list[dict[str, Any]] = field(default_factory=list)
    texts: list[bytes] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    bad: dict[int, str] = field(default_factory=dict)
    table: pa.Table | None = None
    """The whole block, where Arrow read it. The rest then holds only its first lines, and the
    others show no other field or type."""


class JsonlFile(TextFile):
    def __init__(
        self, path: str, name: str, settings: TextSettings, key: str | None, threads: int = 1
    ) -> None:
        super().__init__(TextStream(path, settings.encoding), settings, key, threads)

    def infer_schema(self) -> list[Any]:
        columns: dict[str, shapes.Column] = {}
        first_fault, found = None, False
        for records in self._records(lambda table: True):
            first_fault = first_fault or next(iter(records.bad.values()), None)
            found |= bool(records.values)
            for name in dict.fromkeys(chain.from_iterable(records.values)):
                values = [value.get(name) for value in records.values]
                if self.stays_text(name):
                    values = [""]
                shapes.learn(columns.setdefault(name, {}), values, records.lines)
                if len(columns) > shapes.MOST_FIELDS:
                    raise BadFile(f"its objects have over {shapes.MOST_FIELDS:,} different fields")
        if first_fault and not found:
            raise BadFile(f"no line can be read as a JSON object ({first_fault})")
        return list(columns.items())

    @classmethod
    def unify_schemas(
        cls, surveys: Sequence[tuple[str, Any]], wanted: Wanted, key: str | None
    ) -> pa.Schema:
        headers = [[name for name, _ in fields] for _, fields in surveys]
        spellings = agree(headers, configured(wanted, key))
        columns: dict[str, shapes.Column] = {}
        for (path, fields), names in zip(surveys, headers, strict=True):
            spelt = respell(names, spellings)
            for name, seen in fields:
                placed = {kind: (f"line {n:,} of {path}", s) for kind, (n, s) in seen.items()}
                shapes.merge(columns.setdefault(spelt[name], {}), placed)
        return pa.schema(
            shapes.unified_field(name, seen if wanted is None or name in wanted else {})
            for name, seen in columns.items()
        )

    def read(self, schema: pa.Schema) -> Iterator[Rows]:
        def own_names(names: Iterable[str]) -> list[str | None]:
            own = {spelt: name for name, spelt in respell(sorted(names), schema.names).items()}
            return [own.get(name) for name in schema.names]

        def suits(table: pa.Table) -> bool:
            pairs = zip(own_names(table.column_names), schema, strict=True)
            return all(name is None or _only_widens(table[name].type, f) for name, f in pairs)

        for records in self._records(suits):
            pairs = zip(own_names(set(chain.from_iterable(records.values))), schema, strict=True)
            arrays = [_column(records, name, column) for name, column in pairs]
            if records.table is None:
                yield Rows(arrays, np.array(records.positions, np.int64), records.bad)
            else:
                yield Rows(arrays, records.positions[0] + np.arange(len(records.table)), {})

    def _records(self, suits: Callable[[pa.Table], bool]) -> Iterator[Records]:
        line = position = 0
        if WHOLE_DOCUMENT.match(self.stream.head()):
            raise BadFile(
                "it is a JSON document, not one object a line. Read it with `format: datasets` "
                "and `builder: json`, or convert it with `jq -c '.[]'` if it is a list"
            )
        for block, table in in_order(lambda b: (b, _quick_table(b)), self.stream, self.threads):
            if table is not None and suits(table):
                records = _parse(_first_lines(block), line, position)
                records.table = table
                line, position = line + len(table), position + len(table)
            else:
                records = _parse(texts := block.split(b"\n")[:-1], line, position)
                line, position = (
                    line + len(texts),
                    position + len(records.values) + len(records.bad),
                )
            yield records


def _first_lines(block: bytes) -> list[bytes]:
    return list(islice(io.BytesIO(block), GUIDING_LINES))


def _quick_table(block: bytes) -> pa.Table | None:
    """Of a block in which each line is one object of plain values. It frees the GIL."""
    raw = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(raw == ord("\n"))
    firsts, lasts = raw[ends[:-1] + 1], raw[ends - 1 - (raw[ends - 1] == ord("\r"))]
    if raw[0] != ord("{") or (firsts != ord("{")).any() or (lasts != ord("}")).any():
        return None
    if np.diff(ends, prepend=0).max() > MOST_VALUES:
        return None
    guide, types = _parse(_first_lines(block), 0, 0), {}
    for name in dict.fromkeys(chain.from_iterable(guide.values)):
        kinds = {type(value.get(name)) for value in guide.values} - {type(None)}
        if not (kinds <= {int, float} or kinds in ({str}, {bool})):
            return None
        types[name] = next((PLAIN[kind] for kind in PLAIN if kind in kinds), pa.null())
    try:
        table = arrow_json.read_json(
            pa.BufferReader(block),
            arrow_json.ReadOptions(False, len(block) + 1),
            arrow_json.ParseOptions(pa.schema(types), unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    exact = types and not guide.bad and all(map(_is_exact, table.columns))
    return table if exact and len(table) == len(ends) else None


def _is_exact(column: pa.ChunkedArray) -> bool:
    """Large numbers may have been rounded, and `-0` is 0 as an integer but not as a float."""
    if column.type not in (pa.int64(), pa.float64()):
        return True
    numbers = column.drop_null().to_numpy().astype(float)
    return bool(
        (abs(numbers) < EXACT_IN_FLOAT).all() and not np.signbit(numbers[numbers == 0]).any()
    )


def _only_widens(kind: pa.DataType, column: pa.Field) -> bool:
    widens = pa.types.is_null(kind) or (kind, column.type) == (pa.int64(), pa.float64())
    return widens or (kind == column.type and not Notes.of(column).free_json)


def _parse(texts: list[bytes], line: int, position: int) -> Records:
    """`line` is the number of the line before the first."""
    records = Records()
    for text in texts:
        line += 1
        try:
            value = from_json(text) if len(text) <= MOST_VALUES else _second_try(text, line)
        except ValueError:
            text = text.removeprefix(codecs.BOM_UTF8).strip()  # as `cat` leaves them
            if not text:
                continue
            value = _second_try(text, line)
        if type(value) is dict:
            records.values.append(value)
            records.texts.append(text)
            records.lines.append(line)
            records.positions.append(position)
        elif isinstance(value, ValueError):
            records.bad[position] = str(value)
        else:
            records.bad[position] = f"not a JSON object: line {line:,}: {_start(text)}"
        position += 1
    return records


def _second_try(text: bytes, line: int) -> Any:
    """The value, or an error that holds the reason for rejecting the line."""
    if text.count(b",") > MOST_VALUES and STRING.sub(b"", text).count(b",") > MOST_VALUES:
        return ValueError(f"too many values: line {line:,} has over {MOST_VALUES:,}")
    try:
        return from_json(text)
    except ValueError as error:
        if not is_utf8(text):
            return ValueError(f"not UTF-8: line {line:,} is in another encoding than the rest")
        fault = str(error).replace("at line 1 column", "at column")
        return ValueError(f"broken JSON: line {line:,}, {fault}: {_start(text)}")


def _start(text: bytes) -> str:
    return repr(text[:60].decode(errors="replace"))


def _column(records: Records, name: str | None, column: pa.Field) -> pa.Array:
    if name is None:
        return pa.nulls(len(records.table or records.values), column.type)
    if records.table is not None:
        cells = records.table[name]
        return (cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()).cast(
            column.type
        )
    values = [value.get(name) for value in records.values]
    if column.type == pa.string() and float in map(type, values):  # 1.10 stays as it was written
        values = [
            json.loads(text, parse_float=str)[name] if type(value) is float else value
            for value, text in zip(values, records.texts, strict=True)
        ]
    return shapes.to_array(values, column)
