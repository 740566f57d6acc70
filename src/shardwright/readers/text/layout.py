"""Finds a delimited file's delimiter and header from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from shardwright.base.errors import BadFile
from shardwright.config.sources.text import DelimitedSettings
from shardwright.readers.text.cells import Cells, Dialect
from shardwright.readers.text.stream import BARE_RETURN
from shardwright.records.names import fold, tidy

DELIMITERS = "\t;,|"
"""The earlier wins a tie, being less likely to occur in text."""
SAMPLE_LINES = 200
MOST_TITLE_ROWS = 30
VALUE = re.compile(
    r"[-+]?[\d.,]*\d(e[-+]?\d+)?|\d+[-/.]\d+[-/.]\d+.*|\w+://.*|true|false"
    r"|.+\.(jpe?g|png|webp|gif|bmp|tiff?|avif|wav|mp[34]|flac|txt|npy)",
    re.IGNORECASE,
)
"""Numbers, dates, addresses and file names: what a column holds, but is not called."""
SENTENCE = re.compile(r"[.!?]$|(\w+ ){4}|^ \w+ ")


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: list[str]
    """Empty for a column without a name."""
    lines: int = 0
    """How many lines precede the data."""
    header: bytes = b""
    crlf: bool = False
    title: str | None = None
    """The first line above the header, if any was left out without being asked for."""


@dataclass(frozen=True)
class Row:
    cells: list[str]
    raw: bytes
    lines: int
    """How many lines there are up to its end."""
    after_blank: bool

    @property
    def width(self) -> int:
        """Without empty cells at the end."""
        return max(place for place, cell in enumerate(self.cells, 1) if cell.strip())

    def fits(self, width: int) -> bool:
        return self.width <= width <= len(self.cells)


def find_layout(head: bytes, settings: DelimitedSettings, key: str | None, tsv: bool) -> Layout:
    """`head` is the first block after `skip_rows`. `key` is a column known to be there."""
    *lines, _ = head.split(b"\n", SAMPLE_LINES)
    sample, skipped, delimiters = b"\n".join([*lines, b""]), 0, settings.delimiter or DELIMITERS
    if hint := re.match(rb'"?sep=([ -~\t])"?[;,\t]*\r*\n', sample):  # as Excel understands it
        sample, skipped, delimiters = (
            sample[hint.end() :],
            1,
            settings.delimiter or hint[1].decode(),
        )

    readings = [Reading(sample, delimiter, settings, key) for delimiter in delimiters]
    best = max(readings, key=Reading.merit)
    if len(readings) > 1 and best.width < 2:
        best = readings[delimiters.index("\t" if tsv else ",")]
    if not best.rows:
        return Layout(best.dialect, settings.columns or [])
    top = best.rows[best.top]
    crlf = sample.split(b"\n")[top.lines - 1].endswith(b"\r")
    keeps_returns = settings.line_end == "lf" or (
        settings.line_end is None and not crlf and BARE_RETURN.search(head) is not None
    )
    dialect = replace(best.dialect, keeps_returns=keeps_returns)
    if not best.has_header:
        best.check_no_header()
        return Layout(dialect, settings.columns or [], skipped, crlf=crlf)
    title = best.rows[0].raw.decode(errors="replace")[:60] if best.top else None
    return Layout(dialect, best.names(), skipped + top.lines, top.raw, crlf, title)


class Reading:
    """The first rows as one delimiter cuts them."""

    def __init__(
        self, sample: bytes, delimiter: str, settings: DelimitedSettings, key: str | None
    ) -> None:
        self.settings, self.key = settings, key
        self.has_header = settings.header or not settings.columns
        self.dialect = Dialect(delimiter, settings.quoting or "csv", bool(settings.trim))
        self.rows = _rows(sample, self.dialect)
        self.top = self._find_header() if self.has_header and settings.skip_rows is None else 0
        if settings.trim is None and self._padded():
            self.dialect = replace(self.dialect, trim=True)
            self.rows = _rows(sample, self.dialect)
            self.top = min(self.top and self._find_header(), len(self.rows) - 1)
        self.width = len(settings.columns or []) or (self.rows[self.top].width if self.rows else 0)

    def merit(self) -> tuple[bool, bool, float, bool, int]:
        rows = self.rows[self.top :]
        if self.width < 2 or not rows:
            return False, False, 0, False, 0
        share = sum(row.fits(self.width) for row in rows) / len(self.rows)
        return True, self._has_key(rows[0]), share, self.dialect.delimiter == "\t", self.width

    def names(self) -> list[str]:
        if self.settings.columns:
            return self.settings.columns
        header = self.rows[self.top]
        alike = (row for row in self.rows[self.top :] if len(row.cells) == len(header.cells))
        names = [tidy(cell) for cell in header.cells[: max(row.width for row in alike)]]
        if not self.settings.header and not self._has_key(header) and self._is_data(self.top):
            raise BadFile(
                f"line {self._line(header)} looks like data, not a header: {header.raw[:60]!r}. "
                "Name the columns with `columns: [...]`, or set `header: true`"
            )
        if twice := [name for name, count in Counter(names).items() if name and count > 1]:
            raise BadFile(
                f"its header has two columns named '{twice[0]}'. Rename one, or set "
                "`header: true` and name them all with `columns: [...]`"
            )
        return names

    def check_no_header(self) -> None:
        first, names = self.rows[0], self.settings.columns or []
        same = {fold(cell) for cell in first.cells} & {fold(name) for name in names}
        if self.settings.header is None and 2 * len(same) >= len(names):
            raise BadFile(
                f"line {self._line(first)} looks like a header, but `columns` is for a file "
                "without one. Set `header: true` to replace it, or `header: false` if it is data"
            )

    def _line(self, row: Row) -> int:
        return row.lines + (self.settings.skip_rows or 0)

    def _has_key(self, row: Row) -> bool:
        return self.key is not None and fold(self.key) in map(fold, row.cells)

    def _find_header(self) -> int:
        """The first row, unless it is shaped like a title and a later one like a header."""
        rows = self.rows[:MOST_TITLE_ROWS]
        for number, row in enumerate(rows):
            if self._has_key(row) and not self._is_remark(number):
                return number
        for number in range(len(rows)):
            if self._tops_values(number):
                if all(self._is_remark(n) or self._is_apart(n, number) for n in range(number)):
                    return number
                break
        top = next((n for n in range(len(rows)) if not self._is_remark(n)), 0)
        if top and not all(re.fullmatch(r" ?\w*", cell) for cell in rows[top].cells):
            # The header of a single column, above sentences that happen to hold the delimiter?
            prose = re.fullmatch(rb'"?\w+"?', rows[0].raw) or any(
                map(SENTENCE.search, rows[top].cells)
            )
            fitting = [row.fits(rows[top].width) for row in self.rows[top:]]
            if (prose and not rows[1].after_blank) or 2 * sum(fitting) <= len(fitting):
                return 0
        return top

    def _is_remark(self, number: int) -> bool:
        """Whether the row has one cell where those below have more, or is a comment."""
        row, below = self.rows[number], self.rows[number + 1 :]
        if not below:
            return False
        usual = Counter(other.width for other in below).most_common(1)[0][0]
        if row.raw.startswith(b"#") and len(row.cells) != usual:
            return True
        return row.width == 1 < usual

    def _is_apart(self, number: int, header: int) -> bool:
        """Whether the row has fewer cells than the header, or a blank line stands between."""
        one, other = (sum(map(bool, self.rows[n].cells)) for n in (number, header))
        return one < other or any(row.after_blank for row in self.rows[number + 1 : header + 1])

    def _value_columns(self, number: int) -> list[bool]:
        """For each column that holds only values below the row, whether the row has one too."""
        row = self.rows[number]
        below = [other for other in self.rows[number + 1 : number + 21] if other.fits(row.width)]
        found = []
        for place, cell in enumerate(row.cells[: row.width]):
            values = [text for other in below if (text := other.cells[place].strip())]
            if cell.strip() and values and all(map(VALUE.fullmatch, values)):
                found.append(VALUE.fullmatch(cell.strip()) is not None)
        return found

    def _tops_values(self, number: int) -> bool:
        row = self.rows[number]
        named = not any(VALUE.fullmatch(cell.strip()) for cell in row.cells)
        return named and row.width > 1 and bool(self._value_columns(number))

    def _is_data(self, number: int) -> bool:
        found = self._value_columns(number)
        return (bool(found) and all(found)) or self._is_one_of_a_series(number)

    def _is_one_of_a_series(self, number: int) -> bool:
        """Whether a cell differs from those below only in its digits, as `LJ-1` from `LJ-2`."""
        width = self.rows[number].width
        rows = [row.cells[:width] for row in self.rows[number : number + 21] if row.fits(width)]
        shapes = (
            {re.sub(r"\d+", "0", cell) for cell in cells} for cells in zip(*rows, strict=True)
        )
        alike = (found.pop() for found in shapes if len(found) == 1)
        return len(rows) > 2 and any("0" in shape and not VALUE.fullmatch(shape) for shape in alike)

    def _padded(self) -> bool:
        """Whether every row, the header too, has a space beside each of its delimiters."""
        delimiter = re.escape(self.dialect.delimiter).encode()
        tight = re.compile(rb'(?<! )%b(?![ "]|$)' % delimiter)
        spaced = re.compile(rb" %b|%b " % (delimiter, delimiter))
        rows = [re.sub(rb'"[^"]*"', b'"', row.raw) for row in self.rows[self.top :]]
        return len(rows) > 1 and bool(spaced.search(rows[0])) and not any(map(tight.search, rows))


def _rows(sample: bytes, dialect: Dialect) -> list[Row]:
    cells = Cells(sample, dialect)
    rows, after_blank = [], False
    for number, lines in enumerate(cells.lines_before(cells.edges[1:]).tolist()):
        texts = cells.row(number)
        if not "".join(texts).strip():
            after_blank = True
            continue
        rows.append(Row(texts, cells.raw_row(number), lines, after_blank))
        after_blank = False
    return rows
