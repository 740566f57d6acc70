"""Reads CSV, TSV and their kin."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.base.errors import BadFile
from shardwright.config.sources.text import DelimitedSettings
from shardwright.readers.text.base import Rows, TextFile
from shardwright.readers.text.cells import Cells, Mask
from shardwright.readers.text.kinds import common_type, kind_of, mostly_numbers, parse
from shardwright.readers.text.layout import find_layout
from shardwright.readers.text.quoting import Evidence
from shardwright.readers.text.stream import TextStream, is_utf8, undecodable
from shardwright.records.columns import Wanted
from shardwright.records.names import agree, configured, fold, respell

PROSE = ("caption", "text", "prompt")
"""Columns that are text even in a file where each cell happens to be a number."""
MAX_QUOTED_BYTES = 32 << 20
"""A quote that is still open after so much text is a stray one."""

Kinds = dict[str, list[str]]


def holds_json(head: bytes) -> bool:
    return re.match(rb'\s*\{\s*"[^"\n]*"\s*:', head) is not None


class DelimitedFile(TextFile):
    def __init__(self, path: str, name: str, settings: DelimitedSettings, key: str | None) -> None:
        super().__init__(TextStream(path, settings.encoding, settings.line_end), settings, key)
        self.settings = settings
        head = next(self._blocks(settings.skip_rows or 0), b"")
        if holds_json(head):
            raise BadFile("it holds JSON lines. Set `format: jsonl`")
        tsv = name.lower().removesuffix(".gz").endswith((".tsv", ".tab", ".txt"))
        self.layout = find_layout(head, settings, key, tsv)
        self.names = [name or f"column_{n}" for n, name in enumerate(self.layout.names, 1)]
        self.kinds: Kinds = {name: [] for name in self.names}
        """What `learn` has seen in each column."""

    def survey(self) -> Kinds:
        for rows in self.read_text(self.names):
            self.learn(self.names, rows)
        return self.learnt()

    def learn(self, names: Sequence[str], rows: Rows) -> None:
        for name, cells in zip(names, rows.arrays, strict=True):
            known = self.kinds[name]
            if "text" not in known:
                kind = kind_of(cells, self.settings.decimal)
                self.kinds[name] = sorted({*known, kind} if kind else known)

    def learnt(self) -> Kinds:
        """A column with neither a name nor a value is a spreadsheet's margin."""
        return {
            name: ["text"] if self.stays_text(name) or fold(name) in PROSE else kinds
            for (name, kinds), given in zip(self.kinds.items(), self.layout.names, strict=True)
            if given or kinds
        }

    @classmethod
    def settle(
        cls, surveys: Sequence[tuple[str, Any]], wanted: Wanted, key: str | None
    ) -> pa.Schema:
        spellings = agree((list(kinds) for _, kinds in surveys), configured(wanted, key))
        seen: dict[str, set[str]] = {}
        for _, kinds in surveys:
            for name, spelt in respell(list(kinds), spellings).items():
                seen.setdefault(spelt, set()).update(kinds[name])
        return pa.schema((name, common_type(kinds)) for name, kinds in seen.items())

    def read(self, schema: pa.Schema) -> Iterator[Rows]:
        own = {spelt: name for name, spelt in respell(self.names, schema.names).items()}
        present = [name for name in schema.names if name in own]
        for name in (name for name in schema.names if name not in own and self.names):
            self._warnings[f"{{n}} files have no column '{name}', so it is null there."] = 1
        for rows in self.read_text([own[name] for name in present]):
            cells = dict(zip(present, rows.arrays, strict=True))
            yield replace(rows, arrays=self.typed(cells, len(rows.positions), schema))

    def typed(self, cells: dict[str, pa.Array], count: int, schema: pa.Schema) -> list[pa.Array]:
        for field in schema:
            if field.name in cells and field.type == pa.string():
                self._warn_of_numbers(field.name, cells[field.name])
        return [
            parse(cells[field.name], field.type, self.settings.decimal)
            if field.name in cells
            else pa.nulls(count, field.type)
            for field in schema
        ]

    def _warn_of_numbers(self, name: str, text: pa.Array) -> None:
        if not self.stays_text(name) and fold(name) not in PROSE and mostly_numbers(text):
            self._warnings[
                f"'{name}' looks like numbers but stays text, as cells such as 0.50, 1,5 or NA "
                "would change. Use the step `cast`, or set `decimal`, `nulls` or `text_columns`."
            ] = 1

    def read_text(self, names: Sequence[str]) -> Iterator[Rows]:
        """Stream the named columns as they are written."""
        if not self.names:
            return
        if self.layout.title:
            self._warnings[
                "{n} files have a title above the header, which was left out: "
                f"{self.layout.title!r}. If that is wrong, set `skip_rows`."
            ] = 1
        places, start = [self.names.index(name) for name in names], 0
        evidence = self._new_evidence()
        for cells, line in self._cut():
            if len(cells.quotes) and not self.settings.quoting:
                evidence.add(cells, line)
            is_row = self._rows_among(cells)
            reasons = self._faults(cells, is_row, line)
            positions = start + np.cumsum(is_row) - 1
            start += int(is_row.sum())
            is_row[list(reasons)] = False
            yield Rows(
                [self._nulled(cells.text(cells.firsts[is_row] + place)) for place in places],
                positions[is_row],
                {int(positions[row]): reason for row, reason in sorted(reasons.items())},
            )
        if evidence.seen["proof"]:
            evidence.verdict()  # the rest of the file must not contradict its start

    def _nulled(self, text: pa.Array) -> pa.Array:
        if not self.settings.nulls:
            return text
        return pc.if_else(pc.is_in(text, pa.array(self.settings.nulls)), None, text)

    def _rows_among(self, cells: Cells) -> Mask:
        """Not blank lines, and not the header again, as `cat` leaves it between files."""
        is_row = cells.filled > 0
        width, header = len(self.names), self.layout.header
        if width == 1:  # here `""` is how writers tell an empty cell from a blank line
            is_row[cells.row_of(cells.quoted)] = True
        starts_blank = np.isin(cells.bytes[cells.edges[:-1]], list(b" \r\t"))
        for row in np.flatnonzero(is_row & starts_blank).tolist():
            is_row[row] = bool(
                cells.raw_row(row).strip(b" \r\t" + cells.dialect.delimiter.encode())
            )
        if header and width > 1:
            extra = np.diff(cells.edges) - len(header)
            ends = cells.bytes[cells.stops[cells.firsts + cells.counts - 1] - 1]
            alike = (extra >= 1) & (extra <= 5) & (ends == header.rstrip(b'" ')[-1])
            for row in np.flatnonzero(alike).tolist():
                if cells.raw_row(row).removeprefix(codecs.BOM_UTF8) == header:
                    is_row[row] = False
                    self._warnings["{n} lines repeat the header, and were left out."] += 1
        if cells.dropped_returns and not self.layout.crlf and not self.settings.line_end:
            self._warnings[
                "{n} lines end with a carriage return, unlike the first. It was dropped; to keep "
                "it as text, set `line_end: lf`."
            ] += cells.dropped_returns
        return is_row

    def _faults(self, cells: Cells, is_row: Mask, first_line: int) -> dict[int, str]:
        width, faults = len(self.names), {}
        for row in np.flatnonzero(is_row & ~cells.fit(width)).tolist():
            faults[row] = "wrong number of cells", f"has {cells.counts[row]}, not {width}"
        for row in cells.row_of(cells.unclosed).tolist():
            faults[row] = "broken quotes", "has a cell that starts with a quote and ends without"
        if not cells.data.isascii() and not is_utf8(cells.data):
            for row in np.flatnonzero(is_row).tolist():
                if undecodable(cells.raw_row(row)):
                    faults[row] = "not UTF-8", "is in another encoding than the rest"
        return {
            row: f"{kind}: line {first_line + cells.lines_before(cells.edges[row]):,} {detail}: "
            f"{cells.raw_row(row)[:60].decode(errors='replace')!r}"
            for row, (kind, detail) in faults.items()
        }

    def _new_evidence(self) -> Evidence:
        layout = self.layout
        quoted_header = bool(len(Cells(layout.header + b"\n", layout.dialect).quoted))
        return Evidence(layout.dialect.delimiter, len(self.names), quoted_header, layout.crlf)

    @cached_property
    def _quoting(self) -> str:
        """Asked for at the first quote, so a file without any is not read twice."""
        if self.settings.quoting:
            return self.settings.quoting
        evidence = self._new_evidence()
        for cells, line in self._cut("csv"):
            if len(cells.quotes):
                evidence.add(cells, line)
            if evidence.one_sided:
                break
        return evidence.verdict()

    def _cut(self, quoting: str | None = None) -> Iterator[tuple[Cells, int]]:
        """The data's cells block by block, with the number of each block's first line."""
        above = (self.settings.skip_rows or 0) + self.layout.lines
        line, rest, dialect = above + 1, b"", self.layout.dialect
        blocks = self._blocks(above)
        while (block := next(blocks, b"")) or rest:
            data = rest + block
            final = not block or len(data) > MAX_QUOTED_BYTES
            if rest and not final and b'"' not in block:  # the open quote cannot have closed
                rest = data
                continue
            if b'"' in data:
                dialect = replace(dialect, quoting=quoting or self._quoting)
            cells = Cells(data, dialect, final)
            rest = data[cells.size :]
            if len(cells):
                yield cells, line
                line += int(cells.lines_before(cells.size))

    def _blocks(self, skipped_lines: int) -> Iterator[bytes]:
        for block in self.stream:
            if skipped_lines:
                *skipped, block = block.split(b"\n", skipped_lines)
                skipped_lines -= len(skipped)
            if block:
                yield block
