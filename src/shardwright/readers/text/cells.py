"""Cuts a block of delimited text into cells, with NumPy and no Python loop over rows.

Arrow's and pandas' parsers cannot do this job: they let a stray quote swallow the rows after it,
and Arrow's ends a row at a bare carriage return.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

LF, CR, SPACE, QUOTE = b'\n\r "'

Places = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: str = "csv"
    trim: bool = False
    keeps_returns: bool = False
    """Whether a carriage return at the end of a line is text."""


class Cells:
    """The cells of the whole rows in `data`, which ends with a line feed.

    A cell is quoted only if its quotes are well formed from end to end. Any other quote is text.
    Unless the data is `final`, it is cut before a row whose quote is still open.
    """

    def __init__(self, data: bytes, dialect: Dialect, final: bool = True) -> None:
        self.data, self.dialect = data, dialect
        self.bytes = raw = np.frombuffer(data, np.uint8)
        self.marks = ends = np.flatnonzero((raw == ord(dialect.delimiter)) | (raw == LF))
        """Delimiters and line feeds, inside quotes too."""
        self.opens = self.closes = self.quotes = np.empty(0, np.intp)
        if dialect.quoting != "none" and b'"' in data:
            ends = self._outside_quotes(final)
        self.size = int(ends[-1]) + 1 if len(ends) else 0
        """How many bytes the rows take."""

        self.starts = np.concatenate([[0], ends + 1])[:-1]
        self.stops = ends.copy()
        lasts = np.flatnonzero(raw[ends] == LF)
        self.firsts = np.concatenate([[0], lasts + 1])[:-1]
        """Each row's first cell."""
        self.counts = lasts + 1 - self.firsts
        self.edges = np.append(self.starts[self.firsts], self.size)
        """Where each row starts, and the last one ends."""
        self.dropped_returns = 0 if dialect.keeps_returns else self._shrink(lasts, CR, False)
        if dialect.trim:
            self._shrink(np.arange(len(ends)), SPACE, True)
            self._shrink(np.arange(len(ends)), SPACE, False)
        self.quoted = np.searchsorted(ends, self.opens)
        """The cell of each pair of quotes."""
        self.starts[self.quoted], self.stops[self.quoted] = self.opens + 1, self.closes

    def __len__(self) -> int:
        return len(self.firsts)

    def text(self, cells: Places) -> pa.Array:
        """The given cells as a string array. Their bytes must be valid UTF-8."""
        values = self._pieces.take(2 * cells)
        if not len(self.quoted) or not (escaped := self._escaped[cells]).any():
            return values
        if self.dialect.quoting == "backslash":
            plain = pc.replace_substring_regex(values.filter(escaped), r'\\(["\\])', r"\1")
        else:
            plain = pc.replace_substring(values.filter(escaped), '""', '"')
        places = np.arange(len(cells))
        places[escaped] = len(cells) + np.arange(len(plain))
        return pa.concat_arrays([values, plain]).take(places)

    def row(self, number: int) -> list[str]:
        cells = self.text(self.firsts[number] + np.arange(self.counts[number]))
        return [cell.decode(errors="replace") for cell in cells.view(pa.binary()).to_pylist()]

    def raw_row(self, number: int) -> bytes:
        return self.data[self.edges[number] : self.edges[number + 1]].rstrip(b"\r\n")

    def row_of(self, cells: Places) -> Places:
        return np.searchsorted(self.firsts, cells, "right") - 1

    def lines_before(self, places: Places | int) -> Places:
        return np.searchsorted(self.line_ends, places)

    @cached_property
    def line_ends(self) -> Places:
        return self.marks[self.bytes[self.marks] == LF]

    @cached_property
    def filled(self) -> Places:
        """For each row, how many cells it has up to the last one that is not empty."""
        if not len(self):
            return self.firsts
        numbers = np.arange(1, len(self.starts) + 1) * (self.stops > self.starts)
        return np.maximum(np.maximum.reduceat(numbers, self.firsts) - self.firsts, 0)

    def fit(self, width: int) -> Mask:
        """The rows with `width` cells. More are fine if they are empty."""
        return (self.counts >= width) & (self.filled <= width)

    @cached_property
    def inner_quotes(self) -> Places:
        """For each quoted cell, how many quotes it holds."""
        places = np.searchsorted(self.quotes, [self.opens, self.closes])
        return places[1] - places[0] - 1

    @cached_property
    def unclosed(self) -> Places:
        """The cells that start with a quote but are not properly quoted."""
        if not len(self.quotes):
            return self.quotes
        opening = self.bytes[self.starts] == QUOTE
        opening[self.quoted] = False
        return np.flatnonzero(opening)

    @cached_property
    def _escaped(self) -> Mask:
        escaped = np.zeros(len(self.starts), bool)
        escaped[self.quoted] = (self.inner_quotes > 0) | (self.dialect.quoting == "backslash")
        return escaped

    @cached_property
    def _pieces(self) -> pa.Array:
        """The block itself as an array in which cells alternate with what lies between them."""
        offsets = np.full(2 * len(self.starts) + 1, self.size, np.int32)
        offsets[:-1:2], offsets[1::2] = self.starts, self.stops
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)

    def _shrink(self, cells: Places, byte: int, at_start: bool) -> int:
        """Strip `byte` from one side of the cells, and count those that had it."""
        side, step = (self.starts, 1) if at_start else (self.stops, -1)
        changed = 0
        while len(cells):
            outer = self.bytes[side[cells] - (not at_start)]
            cells = cells[(outer == byte) & (self.starts[cells] < self.stops[cells])]
            side[cells] += step
            changed = changed or len(cells)
        return changed

    def _outside_quotes(self, final: bool) -> Places:
        """Find the quoted cells, and return the marks that end a cell of a whole row."""
        quotes = np.flatnonzero(self.bytes == QUOTE)
        opens, closes = self._pair_up(quotes) or self._search(final)
        depth = np.zeros(len(self.marks) + 1, np.intp)
        depth += np.bincount(np.searchsorted(self.marks, opens), minlength=len(depth))
        depth -= np.bincount(np.searchsorted(self.marks, closes), minlength=len(depth))
        ends = self.marks[np.cumsum(depth[:-1]) == 0]
        row_ends = ends[self.bytes[ends] == LF]
        last = row_ends[-1] if len(row_ends) else -1
        self.opens, self.closes = opens[opens < last], closes[opens < last]
        self.quotes = quotes[quotes < last]
        return ends[ends <= last]

    def _pair_up(self, quotes: Places) -> tuple[Places, Places] | None:
        """The quick way, for a block in which every quote is where a CSV writer puts it."""
        if len(quotes) % 2 or self.dialect.quoting != "csv":
            return None
        opens, closes = quotes[::2], quotes[1::2]
        apart = opens[1:] != closes[:-1] + 1
        opens, closes = opens[np.append(True, apart)], closes[np.append(apart, True)]
        borders = [ord(self.dialect.delimiter), LF]
        after = closes + 1
        after += (self.bytes[after] == CR) & (self.bytes.take(after + 1, mode="clip") == LF)
        around = self.bytes[np.concatenate([opens - 1, after])]  # -1 is the last line feed
        return (opens, closes) if np.isin(around, borders).all() else None

    def _search(self, final: bool) -> tuple[Places, Places]:
        """An open quote at the end of the data closes there, unless the data is final."""
        delimiter = re.escape(self.dialect.delimiter)
        inside = r'[^"]*+(?:""[^"]*+)*+'
        if self.dialect.quoting == "backslash":
            inside = r'[^"\\]*+(?:\\.[^"\\]*+)*+'
        start, pad = rf'"(?<![^{delimiter}\n]")()', ""
        if self.dialect.trim:
            start, pad = rf'(?<![^{delimiter}\n]) *+"()', " *"
        end = rf'(?="{pad}(?:{delimiter}|\r*\n))' + ("" if final else r"|\Z")
        pattern = re.compile(rf'{start}{inside}(?:{end})()"?'.encode(), re.DOTALL)
        spans = [(match.start(1) - 1, match.start(2)) for match in pattern.finditer(self.data)]
        opens, closes = np.array(spans, np.intp).reshape(-1, 2).T
        return opens, closes
