"""Reads the first rows of a file that may be a table, in each way that it could be meant."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from shardwright.cli.scaffold.formats import extension_of, text_format
from shardwright.cli.scaffold.keys import Columns, Key
from shardwright.config.table import Table
from shardwright.config.text import DelimitedSettings
from shardwright.core.text_stream import TextStream
from shardwright.formats.csv.template import open_delimited
from shardwright.formats.parquet.reader import open_parquet
from shardwright.formats.table.documents import is_coco, read_document, rows_of
from shardwright.util.errors import BuildError

ROWS = 2000
NUMBER = re.compile(rb"[-+.,e\d]*")
KINDS = {
    **dict.fromkeys(("csv", "tsv", "txt", "token", "lst", "list", "scp", ""), "csv"),
    **dict.fromkeys(("jsonl", "ndjson"), "jsonl"),
    "json": "json",
    "parquet": "parquet",
}
LINES = ("{column_1} {column_2}", "{column_1}#{column_2} {column_3}")


@dataclass(frozen=True)
class Sheet:
    """The first rows of a file, read in one way."""

    format: str | None
    """The source format that reads these rows, if one does."""
    settings: dict[str, Any]
    columns: Columns
    paths: list[str] = field(default_factory=list)
    """The file, and the others of its numbered series."""
    keys: list[Key] = field(default_factory=list)
    """The columns that name files, the likeliest first."""

    @property
    def has_header(self) -> bool:
        return not self.settings.keys() & {"columns", "line"}

    @property
    def is_whole(self) -> bool:
        return len(self.paths) == 1 and all(len(cells) < ROWS for cells in self.columns.values())


def readings(path: str, local: str) -> Iterator[Sheet]:
    """Each way to read the file, whose copy is `local`."""
    kind = text_format(local, KINDS[extension_of(path)])
    if kind == "parquet":
        with open_parquet(local) as file:
            flat = [f.name for f in file.schema_arrow if not re.search("binary|time", str(f.type))]
            for batch in islice(file.iter_batches(ROWS, columns=flat), 1):
                yield Sheet(kind, {}, batch.to_pydict())
    elif kind == "jsonl":
        yield Sheet(kind, {}, _columns(list(_objects(local))))
    elif kind == "json":
        yield from _documents(read_document(local))
    elif kind == "csv":
        yield from _delimited(path, local)


def _objects(path: str) -> Iterator[Any]:
    for line in TextStream(path, None).head().splitlines()[:ROWS]:
        with suppress(ValueError, RecursionError):
            yield json.loads(line)


def _columns(rows: list[Any]) -> Columns:
    rows = [row for row in rows[:ROWS] if isinstance(row, dict)]
    names = list(dict.fromkeys(name for row in rows for name in row))[:200]
    return {name: [row.get(name) for row in rows] for name in names}


def lists_of_rows(document: Any) -> list[str]:
    """The fields of an object that hold lists of objects, the longest first."""
    fields = document if isinstance(document, dict) else {}
    found = [
        n
        for n, rows in fields.items()
        if isinstance(rows, list) and rows and isinstance(rows[0], dict)
    ]
    return sorted(found, key=lambda name: -len(fields[name]))


def _documents(document: Any) -> Iterator[Sheet]:
    ways: list[dict[str, Any]] = [{}, *({"field": name} for name in lists_of_rows(document)[:3])]
    if is_coco(document):
        ways = [{"coco": True}]
    elif isinstance(document, dict):  # JSON lines, of which there is only one
        yield Sheet("jsonl", {}, _columns([document]))
    for way in ways:
        rows = rows_of(document, Table.model_validate({"files": "*", "key": "file", **way}))
        yield Sheet("json" if isinstance(document, list) else None, way, _columns(rows))


def _spaces_part_cells(lines: list[bytes]) -> bool:
    """As in `1.jpg cat 0 0 9 9`, and not in sentences that happen to be equally long."""
    rows = [line.split(b" ") for line in lines if line.strip()]
    worded = (sum(not NUMBER.fullmatch(cell.strip()) for cell in row) for row in rows)
    return len(set(map(len, rows))) == 1 and max(worded) <= 2


def _delimited(path: str, local: str) -> Iterator[Sheet]:
    """With a header, then without one, and then as lines of a usual form."""
    lines = TextStream(local, None).head().split(b"\n", 20)[:-1]
    ways: list[dict[str, Any]] = [{}, {"header": True}]
    for mark in "\t|,; ":
        widths = [line.count(mark.encode()) + 1 for line in lines if line.strip()]
        if widths and 1 < min(widths) <= 50 and (mark != " " or _spaces_part_cells(lines)):
            names = [f"column_{number + 1}" for number in range(min(widths))]
            ways.append(
                {"columns": names, "delimiter": mark} | ({"quoting": "none"} if mark == "|" else {})
            )
    for way in (
        *ways,
        {"columns": ["column_1"], "delimiter": "\t"},
        *({"line": line} for line in LINES),
    ):
        with suppress(BuildError, StopIteration):
            file = open_delimited(local, path, DelimitedSettings.model_validate(way), None)
            rows = next(file.read_text(file.names))
            if len(rows.bad) <= len(rows.positions) / 10:
                cells = (column[:ROWS].to_pylist() for column in rows.arrays)
                yield Sheet("csv", way, dict(zip(file.names, cells, strict=True)))
