"""Reads CSV, TSV and their kin."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.text import DelimitedSettings
from shardwright.core import text_stream as stream
from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.names import agree, configured, fold, respell
from shardwright.core.text_stream import TextStream
from shardwright.formats import MOST_COLUMNS
from shardwright.formats.csv.cells import (
    LF,
    CsvRow,
    Dialect,
    careful_rows,
    count,
    ending_with_rows,
    quick_columns,
)
from shardwright.formats.csv.header import find_layout
from shardwright.formats.csv.inference import common_type, kind_of, mostly_numbers, parse
from shardwright.formats.csv.quoting import FIRST_LINES, QuoteEvidence
from shardwright.formats.text.file import Rows, TextFile, joined
from shardwright.util.compression import unpacked_name
from shardwright.util.errors import BadFile
from shardwright.util.text import NOT_UTF8
from shardwright.util.threads import in_order

PROSE = ("caption", "text", "prompt")
"""Columns that are text even in a file where each cell happens to be a number."""
COLUMNS_A_BLOCK, MOST_BLOCKS = 64, 4
"""A column costs 0.3 ms a batch, so a batch of a wide file has several blocks."""

ColumnKinds = dict[str, list[str]]
"""For each column of one file, the results of `kind_of` for its blocks."""


class _TriedBlock(NamedTuple):
    data: bytes
    dialect: Dialect
    columns: list[pa.Array] | None = None
    """None if it must be parsed row by row."""
    lines: int = 0


def holds_json(head: bytes) -> bool:
    return re.match(rb'\s*\{\s*"[^"\n]*"\s*:', head) is not None


class DelimitedFile(TextFile[ColumnKinds]):
    def __init__(
        self, path: str, name: str, settings: DelimitedSettings, key: str | None, threads: int = 1
    ) -> None:
        super().__init__(
            TextStream(path, settings.encoding, settings.line_end), settings, key, threads
        )
        self.settings = settings
        head = self.stream.head(settings.skip_rows or 0)
        if holds_json(head):
            raise BadFile("it holds JSON lines. Set `format: jsonl`")
        tsv = unpacked_name(name).lower().endswith((".tsv", ".tab", ".txt"))
        self.layout = find_layout(head, settings, key, tsv)
        self.names = [name or f"column_{n}" for n, name in enumerate(self.layout.names, 1)]
        self._above = (settings.skip_rows or 0) + self.layout.lines
        self._stray_quotes = False
        if len(self.names) > MOST_COLUMNS:
            raise BadFile(f"it has over {MOST_COLUMNS:,} columns. Check `delimiter` and `line_end`")
        self.kinds: ColumnKinds = {name: [] for name in self.names}
        """What `learn` has seen in each column."""

    def stays_text(self, name: str) -> bool:
        return super().stays_text(name) or fold(name) in PROSE

    def learn(self, names: Sequence[str], rows: Rows) -> None:
        """Note the kinds of the cells that `read_text` gave for these columns."""
        for name, cells in zip(names, rows.arrays, strict=True):
            known = self.kinds[name]
            if "text" not in known:
                kind = kind_of(cells, self.settings.decimal)
                if kind:
                    self.kinds[name] = sorted({*known, kind})

    def learnt(self) -> ColumnKinds:
        """Give each column's kinds. One with no name and no value is a spreadsheet's margin."""
        return {
            name: ["text"] if self.stays_text(name) else kinds
            for (name, kinds), given in zip(self.kinds.items(), self.layout.names, strict=True)
            if given or kinds
        }

    @classmethod
    def unify_schemas(
        cls, inferred: Sequence[tuple[str, ColumnKinds]], wanted: Wanted, key: str | None
    ) -> pa.Schema:
        spellings = agree((list(kinds) for _, kinds in inferred), configured(wanted, key))
        seen: dict[str, set[str]] = {}
        for _, kinds in inferred:
            for name, spelt in respell(list(kinds), spellings).items():
                seen.setdefault(spelt, set()).update(kinds[name])
        return pa.schema((name, common_type(kinds)) for name, kinds in seen.items())

    def read(self, schema: pa.Schema, infer: bool = False) -> Iterator[Rows]:
        spelt = respell(self.names, schema.names)
        wanted, present = set(schema.names), set(spelt.values())
        for name in schema.names:
            if self.names and name not in present:
                message = f"{{n}} <file has|files have> no column '{name}', so it is null there."
                self._warnings[message] = 1
        names = [name for name in self.names if infer or spelt[name] in wanted]
        blocks = min(len(self.names) // COLUMNS_A_BLOCK, MOST_BLOCKS)
        for rows in joined(self.read_text(names), blocks):
            if infer:
                self.learn(names, rows)
            cells = {spelt[name]: array for name, array in zip(names, rows.arrays, strict=True)}
            yield replace(rows, arrays=self.typed(cells, len(rows.positions), schema))

    def typed(self, cells: dict[str, pa.Array], rows: int, schema: pa.Schema) -> list[pa.Array]:
        """Cast columns of text to `schema`. One that is not among them is null."""
        for field in schema:
            if field.name in cells and field.type == pa.string():
                self._warn_of_numbers(field.name, cells[field.name])
        return [
            parse(cells[field.name], field.type, self.settings.decimal)
            if field.name in cells
            else pa.nulls(rows, field.type)
            for field in schema
        ]

    def _warn_of_numbers(self, name: str, text: pa.Array) -> None:
        if not self.stays_text(name) and mostly_numbers(text):
            self._warnings[
                f"'{name}' looks like numbers but stays text, as cells such as 0.50, 1,5 or NA "
                "would change. Use the step `cast`, or set `decimal`, `nulls` or `text_columns`."
            ] = 1

    def read_text(self, names: Sequence[str]) -> Iterator[Rows]:
        """Stream the named columns as they are written."""
        if not self.names:
            return
        if self.layout.warning:
            self._warnings[self.layout.warning] = 1
        place_of = {name: place for place, name in enumerate(self.names)}
        places = [place_of[name] for name in names]
        position, line = 0, self._above + 1
        blocks = ending_with_rows(self.stream.after(self._above))
        tried = in_order(self._try_quickly, map(self._with_dialect, blocks), self.threads)
        for block, dialect, columns, lines in tried:
            if columns is not None:
                positions = np.arange(position, position + len(columns[0]))
                yield Rows([self._nulled(columns[place]) for place in places], positions, {})
                position, line = position + len(positions), line + lines
                continue
            later = (each.data for each in tried)
            for rows in _batches(careful_rows(block, later, dialect, line)):
                line = rows[-1].last_line + 1
                rows = list(filter(self._is_row, rows))
                yield self._checked(rows, places, position)
                position += len(rows)

    def _with_dialect(self, block: bytes) -> tuple[bytes, Dialect]:
        quoting = self._quoting if b'"' in block else "none"
        return block, replace(self.layout.dialect, quoting=quoting)

    def _try_quickly(self, given: tuple[bytes, Dialect]) -> _TriedBlock:
        """Parse the block with Arrow, unless `_is_row` would leave out or warn of a row."""
        block, dialect = given
        if self._warns_of_returns and b"\r" in block and b"\r\n" in block:  # one byte is quicker
            return _TriedBlock(block, dialect)
        columns = quick_columns(block, dialect, len(self.names))
        if columns is None or _has_blank_row(columns) or self._may_repeat_header(columns):
            return _TriedBlock(block, dialect)
        lines = len(columns[0]) if dialect.quoting == "none" else count(block, LF)
        return _TriedBlock(block, dialect, columns, lines)

    def _may_repeat_header(self, columns: list[pa.Array]) -> bool:
        """Whether each column holds its own name. The first's may follow a byte-order mark."""
        if self.layout.header is None:
            return False
        named = list(zip(columns, self.layout.header.cells, strict=False))[1:]
        return bool(named) and all(pc.equal(column, name).true_count for column, name in named)

    @property
    def _warns_of_returns(self) -> bool:
        return not (self.layout.crlf or self.layout.dialect.keeps_returns or self.settings.line_end)

    def _nulled(self, text: pa.Array) -> pa.Array:
        if not self.settings.nulls:
            return text
        return pc.if_else(pc.is_in(text, pa.array(self.settings.nulls)), None, text)

    def _is_row(self, row: CsvRow) -> bool:
        """Whether it is neither blank nor the header again, as `cat` leaves it between files."""
        header, width = self.layout.header, len(self.names)
        if row.raw.endswith("\r") and self._warns_of_returns:
            self._warnings[
                "{n} <line ends|lines end> with a carriage return, unlike the first. It was "
                "dropped; to keep it as text, set `line_end: lf`."
            ] += 1
        text = row.raw.lstrip("\ufeff").rstrip("\r")
        if header and width > 1 and text == header.raw.rstrip("\r"):
            self._warnings[
                "{n} <line repeats|lines repeat> the header, and <was|were> left out."
            ] += 1
            return False
        if not row.raw.strip(" \r\t" + self.layout.dialect.delimiter):
            return False
        return any(row.cells) or width == 1  # there, `""` tells an empty cell from a blank line

    def _checked(self, rows: list[CsvRow], places: list[int], start: int) -> Rows:
        """Make arrays of the cells at `places`, and give a reason for each bad row."""
        good, positions, bad = [], [], {}
        for position, row in enumerate(rows, start):
            if fault := self._fault(row):
                kind, detail = fault
                bad[position] = f"{kind}: line {row.line:,} {detail}: {row.excerpt()!r}"
            else:
                good.append(row.cells)
                positions.append(position)
            if '"' in row.raw and not self._stray_quotes:
                pairs = zip(row.cells, row.quoted, strict=False)
                has_inner_quote = any('"' in cell and not quoted for cell, quoted in pairs)
                self._stray_quotes = bool(fault) or has_inner_quote
                if self._stray_quotes and not self.settings.quoting and self._quoting == "csv":
                    self._weigh_quotes(to_the_end=True)  # the rest must not contradict the start
        arrays = (pa.array([cells[place] for cells in good], pa.string()) for place in places)
        return Rows(list(map(self._nulled, arrays)), np.array(positions, np.int64), bad)

    def _fault(self, row: CsvRow) -> tuple[str, str] | None:
        if not row.raw.isascii() and NOT_UTF8.search(row.raw):
            return "not UTF-8", "is in another encoding than the rest"
        if row.broken:
            return "broken quotes", "has a cell that starts with a quote and ends without"
        if not row.fits(len(self.names)):
            return "wrong number of cells", f"has {len(row.cells)}, not {len(self.names)}"
        return None

    @cached_property
    def _quoting(self) -> str:
        """What quotes mean. It is asked at the first, so a file without any is read only once."""
        return self.settings.quoting or self._weigh_quotes(to_the_end=False)

    def _weigh_quotes(self, to_the_end: bool) -> str:
        layout, line = self.layout, self._above + 1
        quoted_header = layout.header is not None and any(layout.header.quoted)
        evidence = QuoteEvidence(
            layout.dialect.delimiter, len(self.names), quoted_header, layout.crlf
        )
        blocks = self.stream.after(self._above)
        for block in blocks:
            if line > FIRST_LINES and b'"' not in block:
                line += count(block, LF)
                continue
            for row in careful_rows(block, blocks, layout.dialect, line):
                line = row.last_line + 1
                if row.line <= FIRST_LINES or '"' in row.raw:
                    evidence.add(row)
                if not to_the_end and evidence.suffices(row.line):
                    return evidence.choose()
        return evidence.choose()


def _has_blank_row(columns: list[pa.Array]) -> bool:
    blank = True
    for column in columns:
        blank = pc.and_(blank, pc.or_(pc.ascii_is_space(column), pc.equal(column, "")))
        if not pc.any(blank).as_py():
            return False
    return True


def _batches(rows: Iterator[CsvRow]) -> Iterator[list[CsvRow]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(row.raw) + 32
        if size > stream.BLOCK_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
