"""Finds a delimited file's delimiter and header from its first lines.

Comments, export details and lines of one cell above the header are a title. A first row of numbers,
file names or serial ids, or with a cell that recurs in its column or is a path or a sentence like
those below it, is refused as data. Any other is the header, with a warning if it is wordy.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from shardwright.config.text import DelimitedSettings
from shardwright.core.samples.names import fold, tidy
from shardwright.formats.csv.cells import CsvRow, Dialect, careful_rows
from shardwright.util.errors import BadFile

DELIMITERS = "\t;,|"
"""The earlier wins a tie, being less likely to occur in text."""
SAMPLE_LINES = 200
MOST_TITLE_ROWS = SAMPLE_LINES // 2
"""A title is told from the rows by being fewer."""
VALUE = re.compile(
    r"[-+]?[\d.,]*\d(e[-+]?\d+)?|\d+[-/.]\d+[-/.]\d+.*|\w+://.*|true|false"
    r"|.+\.(jpe?g|png|webp|gif|bmp|tiff?|avif|wav|mp[34]|flac|txt|npy)",
    re.IGNORECASE,
)
"""Numbers, dates, addresses and file names: what a column holds, but is not called."""
DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+.*")
SEPARATOR_HINT = re.compile(rb'"?sep=([ -~\t])"?[;,\t]*\r*\n')
"""A first line that names the delimiter, as Excel understands it."""
BARE_RETURN = re.compile(rb"\r[^\r\n]")
SENTENCE = re.compile(r"[.!?]$|(\w+ ){4}|^ \w+ ")
PLACES = (r"(\w+://).+", r"([^\s/\\]*[/\\]).+", r".+(\.[A-Za-z]\w{1,6})", r"[\w.+-]+(@)\S+")
"""Addresses, paths and file names. Two are alike if they share what is in brackets."""
PROSE = (r"\S+ .+(\?)", r"()(?:\S+ .+[.!]|(?:\S+ ){4}.*[^?:]|.+。)")
"""Questions and statements. A form's header asks, and its rows answer."""


@dataclass(frozen=True)
class CsvLayout:
    dialect: Dialect
    names: list[str]
    """Empty for a column without a name."""
    lines: int = 0
    """How many lines precede the data."""
    header: CsvRow | None = None
    crlf: bool = False
    warning: str | None = None
    """Tells of a guess that left a line out of the data."""


@dataclass(frozen=True)
class SampleRow:
    """One of the first rows that is not blank."""

    row: CsvRow
    after_blank: bool

    @cached_property
    def cells(self) -> list[str]:
        texts = (cell.encode(errors="surrogateescape") for cell in self.row.cells)
        return [text.decode(errors="replace") for text in texts]

    @property
    def raw(self) -> str:
        return self.row.raw.rstrip("\r")

    @cached_property
    def width(self) -> int:
        """How many cells it has, without empty ones at the end."""
        return max(place for place, cell in enumerate(self.cells, 1) if cell.strip())

    def fits(self, width: int) -> bool:
        return self.width <= width <= len(self.cells)


def find_layout(head: bytes, settings: DelimitedSettings, key: str | None, tsv: bool) -> CsvLayout:
    """Choose the delimiter that cuts the first lines best, and find the header with it.

    `head` is the first block after `skip_rows`. `key` is a column known to be there.
    """
    *lines, _ = head.split(b"\n", SAMPLE_LINES)
    sample = b"\n".join([*lines, b""])
    skipped, delimiters = 0, DELIMITERS
    if hint := SEPARATOR_HINT.match(sample):
        sample = sample[hint.end() :]
        skipped, delimiters = 1, hint[1].decode()
    delimiters = settings.delimiter or delimiters

    trials = [DelimiterTrial(sample, delimiter, settings, key) for delimiter in delimiters]
    best = max(trials, key=DelimiterTrial.score)
    if len(trials) > 1 and best.width < 2:
        best = trials[delimiters.index("\t" if tsv else ",")]
    elif (
        best.dialect.delimiter in ",;"
        and "|" in delimiters[1:]
        and best.score() == trials[-1].score()
    ):
        raise BadFile(
            f"its lines can be cut at '{best.dialect.delimiter}' as well as at '|', so the file "
            "can be read in two ways. Set `delimiter`"
        )
    if not best.rows:
        return CsvLayout(best.dialect, settings.columns or [])
    top = best.rows[best.top]
    crlf = top.row.raw.endswith("\r")
    keeps_returns = settings.line_end == "lf" or (
        settings.line_end is None and not crlf and BARE_RETURN.search(head) is not None
    )
    dialect = replace(best.dialect, keeps_returns=keeps_returns)
    if not best.has_header:
        best.check_no_header()
        return CsvLayout(dialect, settings.columns or [], skipped, crlf=crlf)
    header = top.row._replace(cells=top.cells)
    return CsvLayout(
        dialect, best.names(), skipped + header.last_line, header, crlf, best.warning()
    )


class DelimiterTrial:
    """The first rows as one delimiter cuts them."""

    def __init__(
        self, sample: bytes, delimiter: str, settings: DelimitedSettings, key: str | None
    ) -> None:
        self.settings, self.key = settings, key
        self.has_header = settings.header or not settings.columns
        self.dialect = Dialect(delimiter, settings.quoting or "csv", bool(settings.trim))
        self.rows = _rows(sample, self.dialect)
        self.top = self._find_header() if self.has_header and settings.skip_rows is None else 0
        """Which of `rows` is the header, or the first row of a file without one."""
        if settings.trim is None and self._padded():
            self.dialect = replace(self.dialect, trim=True)
            self.rows = _rows(sample, self.dialect)
            if self.top:
                self.top = self._find_header()
        if settings.columns:
            self.width = len(settings.columns)
        else:
            self.width = self.rows[self.top].width if self.rows else 0

    def score(self) -> tuple[bool, bool, float, bool, int, bool]:
        """Rate how well the delimiter fits. An earlier member outweighs all later ones."""
        rows = self.rows[self.top :]
        if self.width < 2 or not rows:
            return False, False, 0, False, 0, False
        share = sum(row.fits(self.width) for row in rows) / len(self.rows)
        mark = self.dialect.delimiter
        unlike_prose = any(row.raw.count(mark) > row.raw.count(f"{mark} ") for row in rows)
        return True, self._has_key(rows[0]), share, mark == "\t", self.width, unlike_prose

    def warning(self) -> str | None:
        """Tell of a guess that leaves a line out of the data."""
        header = self.rows[self.top]
        if self.top:
            return (
                "{n} <file has|files have> a title above the header, which was left out. "
                "If that is wrong, set `skip_rows`."
            )
        wordy = any(len(cell.split()) > 3 for cell in header.cells)
        if wordy and not self.settings.header and not self._has_key(header):
            return (
                f"{{n}} <file starts|files start> with {header.row.excerpt()!r}, which was taken "
                "for the header. If it is data, set `columns: [...]`, and else `header: true`."
            )
        return None

    def names(self) -> list[str]:
        """Give the columns' names, or raise `BadFile` if the header is none."""
        if self.settings.columns:
            return self.settings.columns
        header = self.rows[self.top]
        alike = (row for row in self.rows[self.top :] if len(row.cells) == len(header.cells))
        names = [tidy(cell) for cell in header.cells[: max(row.width for row in alike)]]
        if not self.settings.header and not self._has_key(header) and self._is_data(self.top):
            raise BadFile(
                f"line {self._line(header)} looks like data, not a header: "
                f"{header.row.excerpt()!r}. "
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

    def _line(self, row: SampleRow) -> int:
        return row.row.line + (self.settings.skip_rows or 0)

    def _has_key(self, row: SampleRow) -> bool:
        return self.key is not None and fold(self.key) in map(fold, row.cells)

    def _find_header(self) -> int:
        """Choose the first row, unless it is shaped like a title and a later one like a header."""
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
        return 0 if top and self._is_prose(top) else top

    def _is_prose(self, number: int) -> bool:
        """Whether the row is a sentence in a file of one column, and only holds the delimiter."""
        row = self.rows[number]
        if all(re.fullmatch(r" ?\w*", cell) for cell in row.cells):
            return False
        below_one_word = re.fullmatch(r'"?\w+"?', self.rows[0].raw)
        has_sentence = any(map(SENTENCE.search, row.cells))
        if (below_one_word or has_sentence) and not self.rows[1].after_blank:
            return True
        fitting = [other.fits(row.width) for other in self.rows[number:]]
        return 2 * sum(fitting) <= len(fitting)

    def _is_remark(self, number: int) -> bool:
        """Whether the row has one cell where those below have more, or is a comment."""
        row, below = self.rows[number], self.rows[number + 1 :]
        if not below:
            return False
        usual = Counter(other.width for other in below).most_common(1)[0][0]
        if row.raw.startswith("#") and len(row.cells) != usual:
            return True
        return row.width == 1 < usual

    def _is_apart(self, number: int, header: int) -> bool:
        """Whether the row has fewer cells than the header, or a blank line stands between."""
        one, other = (sum(map(bool, self.rows[n].cells)) for n in (number, header))
        return one < other or any(row.after_blank for row in self.rows[number + 1 : header + 1])

    def _value_columns(self, number: int) -> list[bool]:
        """Tell, for each column with only values below the row, whether the row has one too."""
        row = self.rows[number]
        below = [other for other in self.rows[number + 1 : number + 21] if other.fits(row.width)]
        found = []
        for place, cell in enumerate(row.cells[: row.width]):
            values = list(filter(None, (other.cells[place].strip() for other in below)))
            if cell.strip() and values and all(map(VALUE.fullmatch, values)):
                over_others = DATE.fullmatch(cell) and not any(map(DATE.fullmatch, values))
                found.append(VALUE.fullmatch(cell.strip()) is not None and not over_others)
        return found

    def _tops_values(self, number: int) -> bool:
        """Whether the row holds only names, one of which stands above a column of values."""
        row = self.rows[number]
        named = not any(VALUE.fullmatch(cell.strip()) for cell in row.cells)
        return named and row.width > 1 and bool(self._value_columns(number))

    def _is_data(self, number: int) -> bool:
        found = self._value_columns(number)
        if found and all(found) and not self._counts_columns(number):
            return True
        forms = PLACES + PROSE if all(found) else PLACES  # a name above values is a header's
        return (
            self._is_one_of_a_series(number)
            or self._recurs(number)
            or any(self._is_like_its_column(number, form) for form in forms)
        )

    def _is_like_its_column(self, number: int, form: str) -> bool:
        """Whether a cell has this form, and is alike in it to most of those below."""
        for column in self._columns(number):
            first, *below = (re.fullmatch(form, cell.strip(), re.DOTALL) for cell in column)
            if first and 2 * sum(other[1] == first[1] for other in below if other) > len(below):
                return True
        return False

    def _columns(self, number: int) -> list[tuple[str, ...]]:
        """Give each of the row's cells, with those of the next rows below it."""
        width = self.rows[number].width
        rows = [row.cells[:width] for row in self.rows[number : number + 21] if row.fits(width)]
        return list(zip(*rows, strict=True))

    def _counts_columns(self, number: int) -> bool:
        """Whether it is like `country,2019,2020` or `id,0,1,2`, which the next row is not."""

        def counts(row: SampleRow) -> bool:
            cells = [cell.strip() for cell in row.cells[: row.width]]
            numbers = [int(cell) for cell in cells if re.fullmatch(r"[0-9]{1,4}", cell)]
            if not 1 < len(numbers) == sum(bool(VALUE.fullmatch(c)) for c in cells) < len(cells):
                return False
            years = all(1800 <= year <= 2100 for year in numbers)
            in_turn = sorted(set(numbers)) in (numbers, numbers[::-1])
            return (years and in_turn) or numbers == list(range(max(3, len(numbers))))

        return counts(self.rows[number]) and not counts(self.rows[number + 1])

    def _recurs(self, number: int) -> bool:
        """Whether a cell comes again in its column, as a label does. A header comes again whole."""
        names = self.rows[number].cells
        folded = set(map(fold, names))
        for row in self.rows[number + 1 :]:
            same = (a.strip() for a, b in zip(row.cells, names, strict=False) if a == b)
            if any(cell and not VALUE.fullmatch(cell) for cell in same):
                missing = folded.difference(map(fold, row.cells))
                if 2 * len(missing) >= len(names):
                    return True
        return False

    def _is_one_of_a_series(self, number: int) -> bool:
        """Whether a cell differs from those below only in its digits, as `LJ-1` from `LJ-2`."""
        for column in self._columns(number):
            shape, *others = {re.sub(r"\d+", "0", cell) for cell in column}
            if len(column) > 2 and not others and "0" in shape and not VALUE.fullmatch(shape):
                return True
        return False

    def _padded(self) -> bool:
        """Whether every row, the header too, has a space beside each of its delimiters."""
        delimiter = re.escape(self.dialect.delimiter)
        tight = re.compile(rf'(?<! ){delimiter}(?![ "]|$)')
        spaced = re.compile(f" {delimiter}|{delimiter} ")
        rows = [re.sub(r'"[^"]*"', '"', row.raw) for row in self.rows[self.top :]]
        return len(rows) > 1 and bool(spaced.search(rows[0])) and not any(map(tight.search, rows))


def _rows(sample: bytes, dialect: Dialect) -> list[SampleRow]:
    rows, after_blank = [], False
    for row in careful_rows(sample, iter(()), dialect, 1):
        filled = bool("".join(row.cells).strip())
        if filled:
            rows.append(SampleRow(row, after_blank))
        after_blank = not filled
    return rows
