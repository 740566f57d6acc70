"""Cuts delimited text into cells, in two ways that give the same rows.

Arrow's parser is quick, but lets a stray quote swallow the rows after it. So it gets only the
blocks in which nothing is amiss, and Python's strict `csv.reader` gets the others.
"""

import codecs
import csv
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from shardwright.util.errors import BadFile

LF, CR, QUOTE = b'\n\r"'
PIECE_BYTES, PIECE_BYTES_A_COLUMN = 256 << 10, 8 << 10
MAX_QUOTED_CHARACTERS = 64 << 20
"""For a row of several lines. The parser needs four bytes for each."""
RETURN, ESCAPED_QUOTE, ESCAPED_BACKSLASH = "\ud800\ud801\ud802"
"""What the parser would misread is hidden from it as these, which no decoded text holds."""
IN_QUOTES = str.maketrans({RETURN: "\r", ESCAPED_QUOTE: '"', ESCAPED_BACKSLASH: "\\"})
UNQUOTED = str.maketrans({RETURN: "\r", ESCAPED_QUOTE: '\\"', ESCAPED_BACKSLASH: "\\\\"})


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: str = "csv"
    trim: bool = False
    keeps_returns: bool = False
    """Whether a carriage return at the end of a line is text. Elsewhere it always is."""

    @property
    def returns_in_text(self) -> str:
        """A pattern for the carriage returns that are text, and no part of a line's end."""
        if not self.keeps_returns:
            return r"\r(?!\r*\n)"
        return r"\r" if self.quoting == "none" else r'\r(?!\r*\n)|\r(?<!"\r)'


class CsvRow(NamedTuple):
    cells: list[str]
    quoted: list[bool]
    """Empty if the row has no quote."""
    raw: str
    """Without its last line feed. Bytes that are not UTF-8 are escaped as surrogates."""
    line: int
    broken: bool
    """Whether a quote opens that does not close properly. The row is then just that line."""

    @property
    def last_line(self) -> int:
        return self.line + self.raw.count("\n")

    def fits(self, width: int) -> bool:
        """Whether it has `width` cells. More are fine if they are empty."""
        return len(self.cells) >= width and not any(self.cells[width:])

    def excerpt(self) -> str:
        return self.raw.rstrip("\r")[:60].encode(errors="surrogateescape").decode(errors="replace")


def careful_rows(
    block: bytes, later: Iterator[bytes], dialect: Dialect, line: int
) -> Iterator[CsvRow]:
    """Parse `block` row by row, and as many `later` ones as it takes to end on a whole row."""
    csv.field_size_limit(2**31 - 1)
    lines = _LineFeeder(block, later, dialect)
    reader = csv.reader(
        lines,
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_NONE if dialect.quoting == "none" else csv.QUOTE_MINIMAL,
        skipinitialspace=dialect.trim and dialect.delimiter != " ",
        strict=True,
    )
    padding = " " if dialect.trim else ""
    while lines.waiting:
        lines.start_row(line)
        try:
            cells, broken = next(reader), False
        except csv.Error:
            lines.keep_first()
            cells, broken = lines.given[0].rstrip("\r\n").split(dialect.delimiter), True
        given = "".join(lines.given)
        has_quotes = '"' in given and dialect.quoting != "none"
        quoted = _quoted(cells, given, dialect.trim) if has_quotes and not broken else []
        if dialect.trim or (not given.isascii() and lines.hides):
            cells = [
                cell.translate(IN_QUOTES) if wrapped else cell.strip(padding).translate(UNQUOTED)
                for cell, wrapped in zip(cells, quoted or [False] * len(cells), strict=True)
            ]
        yield CsvRow(cells, quoted, "\n".join(lines.taken), line, broken)
        line += len(lines.taken)


class _LineFeeder:
    """Feeds the parser, and remembers the lines of its present row as they were and as given."""

    def __init__(self, block: bytes, later: Iterator[bytes], dialect: Dialect) -> None:
        self.waiting: deque[str] = deque()
        self._later, self._dialect, self._wasted = later, dialect, 0
        self._returns = re.compile(dialect.returns_in_text)
        mark = re.escape(dialect.delimiter)
        self._padding = re.compile(rf'((?:^|{mark}) *"(?:[^"]|"")*+") +(?={mark}|\r*\n)')
        self._add(block)

    def _add(self, block: bytes) -> None:
        self.waiting.extend(block.decode(errors="surrogateescape").split("\n")[:-1])

    def start_row(self, line: int) -> None:
        self.taken: list[str] = []
        self.given: list[str] = []
        self._line, self._size, self.hides = line, 0, False

    def keep_first(self) -> None:
        """Cut the present row down to its first line, and put the others back.

        Counting what is put back bounds the time that reading it again can take.
        """
        self.waiting.extendleft(reversed(self.taken[1:]))
        self._wasted += sum(map(len, self.taken[1:]))
        del self.taken[1:], self.given[1:]

    def __iter__(self) -> "_LineFeeder":
        return self

    def __next__(self) -> str:
        if not self.waiting:
            self._add(next(self._later))
        if self.taken and self._size + self._wasted > MAX_QUOTED_CHARACTERS:
            raise BadFile(
                f"a quote in line {self._line:,} is still open after {MAX_QUOTED_CHARACTERS:,} "
                "characters. Close it or shorten the cell, or set `quoting: none` if quotes are "
                "text in this file"
            )
        self.taken.append(self.waiting.popleft())
        text = plain = self.taken[-1] + "\n"
        if "\r" in text:
            text = self._returns.sub(RETURN, text)
        if self._dialect.quoting == "backslash":
            text = text.replace("\\\\", ESCAPED_BACKSLASH).replace('\\"', ESCAPED_QUOTE)
        if self._dialect.trim and self._dialect.quoting != "none":
            text = self._padding.sub(r"\1", text)
        self.given.append(text)
        self._size += len(text)
        self.hides |= text is not plain
        return text


def _quoted(cells: list[str], text: str, trim: bool) -> list[bool]:
    """Tell which cells were in quotes. The parser does not, but lengths lead to their starts."""
    at, found = 0, []
    for cell in cells:
        while trim and text[at] == " ":
            at += 1
        found.append(text[at] == '"')
        at += len(cell) + 1
        if found[-1]:
            at += 2 + cell.count('"')
    return found


def quick_columns(block: bytes, dialect: Dialect, width: int) -> list[pa.Array] | None:
    """Parse a block with Arrow, if each of its rows is whole and well formed.

    It frees the GIL. Blank rows are among those given.
    """
    if dialect.trim or dialect.quoting == "backslash" or block.startswith(codecs.BOM_UTF8):
        return None
    if b"\0" in block:  # Arrow 21 may overlook the end of a cell after it
        return None
    quoted = dialect.quoting != "none"
    if quoted and not _well_quoted(block, dialect.delimiter):
        return None
    hidden = 0
    if b"\r" in block and (dialect.keeps_returns or _has_bare_return(block)):
        # Arrow would end a row there, so a byte that no UTF-8 holds stands in.
        if b"\xff" in block:
            return None
        block, hidden = re.subn(dialect.returns_in_text.encode(), b"\xff", block)
    try:
        kind = pa.binary() if hidden else pa.string()
        table = _read_cells(block, dialect.delimiter, quoted, width, kind)
        columns = [column.chunk(0) for column in table.combine_chunks().columns]
        if hidden:
            return [pc.replace_substring(one, b"\xff", b"\r").cast(pa.string()) for one in columns]
        return columns
    except pa.ArrowInvalid:
        return None


def _read_cells(
    block: bytes, delimiter: str, quoted: bool, width: int, kind: pa.DataType
) -> pa.Table:
    """Read the block in pieces if possible: after the first, Arrow is twice as fast on prose."""
    names = list(map(str, range(width)))

    def read(piece_bytes: int) -> pa.Table:
        return arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(use_threads=False, block_size=piece_bytes, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, kind)),
        )

    piece_bytes = max(PIECE_BYTES, PIECE_BYTES_A_COLUMN * width)
    # Arrow drops a line feed that starts a piece after a carriage return, even within quotes.
    if CR not in block[piece_bytes - 1 :: piece_bytes]:
        with suppress(pa.ArrowInvalid):  # a row may be longer than a piece
            return read(piece_bytes)
    return read(len(block) + 1)


def _has_bare_return(block: bytes) -> bool:
    raw = np.frombuffer(block, np.uint8)
    return bool((raw[np.flatnonzero(raw == CR) + 1] != LF).any())


def _well_quoted(block: bytes, delimiter: str) -> bool:
    """Whether every quote is where a CSV writer puts it."""
    raw = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(raw == QUOTE)
    after = quotes[1::2] + 1
    after += (raw[after] == CR) & (raw.take(after + 1, mode="clip") == LF)
    around = raw[np.concatenate([quotes[::2] - 1, after])]  # -1 is the last line feed
    return len(quotes) % 2 == 0 and bool(np.isin(around, [ord(delimiter), LF, QUOTE]).all())


def ending_with_rows(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Cut the same text anew, where no quote seems open. This is for speed alone."""
    rest = b""
    for block in blocks:
        block, rest = rest + block, b""
        if b'"' in block and count(block, QUOTE) % 2:
            start = _last_line_of_odd_quotes(block)
            if start:
                block, rest = block[:start], block[start:]
        yield block
    if rest:
        yield rest


def _last_line_of_odd_quotes(block: bytes) -> int:
    """Find the start of the last line with an odd number of quotes. There must be one."""
    end = len(block)
    while True:
        start = block.rfind(b"\n", 0, end - 1) + 1
        if block.count(b'"', start, end) % 2:
            return start
        end = start


def count(block: bytes, byte: int) -> int:
    """Count a byte. This is quicker than `bytes.count`, and it frees the GIL."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte))
