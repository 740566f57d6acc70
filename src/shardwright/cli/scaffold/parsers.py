"""Reads the first rows of a file that may be a table, in each way that it could be meant."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from shardwright.cli.scaffold.formats import extension_of, text_format
from shardwright.config.table import Table
from shardwright.config.text import DelimitedSettings
from shardwright.core.text_stream import TextStream
from shardwright.formats.csv.template import open_delimited
from shardwright.formats.parquet.reader import open_parquet
from shardwright.formats.table.documents import is_coco, read_document, rows_of
from shardwright.util.errors import BuildError

ROWS = 2000
NUMBER = re.compile(rb"[-+.,e\d]*")
FORMATS = {"jsonl": "jsonl", "ndjson": "jsonl", "json": "json", "parquet": "parquet"}
FORMATS |= dict.fromkeys(("csv", "tsv", "txt", "token", "lst", "list", "scp", ""), "csv")
LINES = ("{column_1} {column_2}", "{column_1}#{column_2} {column_3}")

Head = dict[str, list[Any]]
"""The first cells of each column."""
Parsed = tuple[str | None, dict[str, Any], Head]
"""The source format that reads these rows, if one does; the table's settings; and the rows."""


def parse(path: str, local: str) -> Iterator[Parsed]:
    """Yield each way to read the file, whose copy is `local`."""
    kind = text_format(local, FORMATS[extension_of(path)])
    if kind == "parquet":
        with open_parquet(local) as file:
            flat = [f.name for f in file.schema_arrow if not re.search("binary|time", str(f.type))]
            for batch in islice(file.iter_batches(ROWS, columns=flat), 1):
                yield kind, {}, batch.to_pydict()
    elif kind == "jsonl":
        rows = []
        for line in TextStream(local, None).head().splitlines()[:ROWS]:
            with suppress(ValueError, RecursionError):
                rows.append(json.loads(line))
        yield kind, {}, _head(rows)
    elif kind == "json":
        yield from _document(read_document(local))
    elif kind == "csv":
        yield from _delimited(path, local)


def _head(rows: list[Any]) -> Head:
    rows = [row for row in rows[:ROWS] if isinstance(row, dict)]
    names = list(dict.fromkeys(name for row in rows for name in row))[:200]
    return {name: [row.get(name) for row in rows] for name in names}


def lists_of_rows(document: Any) -> list[str]:
    """The fields of an object that hold lists of objects, the longest first."""
    fields = document if isinstance(document, dict) else {}
    lists = [name for name, rows in fields.items() if isinstance(rows, list) and rows]
    found = [name for name in lists if isinstance(fields[name][0], dict)]
    return sorted(found, key=lambda name: -len(fields[name]))


def _document(document: Any) -> Iterator[Parsed]:
    ways: list[dict[str, Any]] = [{}, *({"field": name} for name in lists_of_rows(document)[:3])]
    if is_coco(document):
        ways = [{"coco": True}]
    elif isinstance(document, dict):  # JSON lines, of which there is only one
        yield "jsonl", {}, _head([document])
    for way in ways:
        rows = rows_of(document, Table.model_validate({"files": "*", "key": "file", **way}))
        yield "json" if isinstance(document, list) else None, way, _head(rows)


def _delimited(path: str, local: str) -> Iterator[Parsed]:
    """Try it with a header, then without one, and then as lines of a usual form."""
    lines = [line for line in TextStream(local, None).head().split(b"\n", 20)[:-1] if line.strip()]
    ways: list[dict[str, Any]] = [{}, {"header": True}]
    for mark in "\t|,; ":
        width = min((line.count(mark.encode()) + 1 for line in lines), default=0)
        if 1 < width <= 50 and (mark != " " or _spaces_part_cells(lines)):
            names = [f"column_{number + 1}" for number in range(width)]
            quoting = {"quoting": "none"} if mark == "|" else {}
            ways.append({"columns": names, "delimiter": mark} | quoting)
    ways += [{"columns": ["column_1"], "delimiter": "\t"}, *({"line": line} for line in LINES)]
    for way in ways:
        with suppress(BuildError, StopIteration):
            file = open_delimited(local, path, DelimitedSettings.model_validate(way), None)
            rows = next(file.read_text(file.names))
            if len(rows.bad) <= len(rows.positions) / 10:
                cells = (column[:ROWS].to_pylist() for column in rows.arrays)
                yield "csv", way, dict(zip(file.names, cells, strict=True))


def _spaces_part_cells(lines: list[bytes]) -> bool:
    """Tell lines like `1.jpg cat 0 0 9 9` from sentences that happen to be equally long."""
    rows = [line.split(b" ") for line in lines]
    worded = (sum(not NUMBER.fullmatch(cell.strip()) for cell in row) for row in rows)
    return len(set(map(len, rows))) == 1 and max(worded) <= 2
