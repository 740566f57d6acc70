"""Reads one JSON object a line.

Arrow's reader is not used: it rounds large integers, takes text for dates, and gives up on a
whole block for one broken line.
"""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from shardwright.base.errors import BadFile
from shardwright.config.sources.text import TextSettings
from shardwright.readers.text import shapes
from shardwright.readers.text.base import Rows, TextFile
from shardwright.readers.text.stream import TextStream, undecodable
from shardwright.records.columns import Wanted
from shardwright.records.names import agree, configured, respell

WHOLE_DOCUMENT = re.compile(rb"\s*(\[\s*\{|\{\r?\n)")


@dataclass
class Records:
    values: list[dict[str, Any]] = field(default_factory=list)
    texts: list[bytes] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    bad: dict[int, str] = field(default_factory=dict)


class JsonlFile(TextFile):
    def __init__(self, path: str, name: str, settings: TextSettings, key: str | None) -> None:
        super().__init__(TextStream(path, settings.encoding), settings, key)

    def survey(self) -> list[Any]:
        columns: dict[str, shapes.Column] = {}
        first_fault, found = None, False
        for records in self._records():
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
    def settle(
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
            shapes.settled_field(name, seen if wanted is None or name in wanted else {})
            for name, seen in columns.items()
        )

    def read(self, schema: pa.Schema) -> Iterator[Rows]:
        for records in self._records():
            names = {name for value in records.values for name in value}
            own = {spelt: name for name, spelt in respell(sorted(names), schema.names).items()}
            arrays = [_column(records, own.get(field.name), field) for field in schema]
            yield Rows(arrays, np.array(records.positions, np.int64), records.bad)

    def _records(self) -> Iterator[Records]:
        line = position = 0
        for block in self.stream:
            if not line and WHOLE_DOCUMENT.match(block):
                raise BadFile(
                    "it is a JSON document, not one object a line. Convert it with "
                    "`jq -c '.[]'` if it is a list, or else with `jq -c .`"
                )
            records = Records()
            for text in block.split(b"\n")[:-1]:
                line += 1
                try:
                    value = from_json(text)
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
            yield records


def _second_try(text: bytes, line: int) -> Any:
    """The value, or an error that holds the reason for rejecting the line."""
    try:
        return from_json(text)
    except ValueError as error:
        if undecodable(text):
            return ValueError(f"not UTF-8: line {line:,} is in another encoding than the rest")
        fault = str(error).replace("at line 1 column", "at column")
        return ValueError(f"broken JSON: line {line:,}, {fault}: {_start(text)}")


def _start(text: bytes) -> str:
    return repr(text[:60].decode(errors="replace"))


def _column(records: Records, name: str | None, column: pa.Field) -> pa.Array:
    if name is None:
        return pa.nulls(len(records.values), column.type)
    values = [value.get(name) for value in records.values]
    if column.type == pa.string() and float in map(type, values):  # 1.10 stays as it was written
        values = [
            json.loads(text, parse_float=str)[name] if type(value) is float else value
            for value, text in zip(values, records.texts, strict=True)
        ]
    return shapes.to_array(values, column)
