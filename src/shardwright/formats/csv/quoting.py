"""Decides whether a file's quotes wrap its cells or are part of the text.

Both kinds of file are common, and reading one as the other loses rows or changes text without
any error. So the file is read as CSV, and what that reading meets is weighed.
"""

from collections import Counter
from itertools import zip_longest

from shardwright.formats.csv.cells import CsvRow
from shardwright.util.errors import BadFile

FIRST_LINES = 10_000
"""Without a proof, so many are weighed. After them, only lines with a quote are."""
CHOICE = "Set `quoting: csv` if quotes wrap cells in this file, or `quoting: none` if they are text"


class QuoteEvidence:
    """Counts of what speaks for either reading, with the first line of each kind:

    - `proof`: a quoted header, a doubled quote, or quotes that keep a row to its width
    - `inner`: a quote in the middle of an unquoted cell
    - `backslash`: such a quote after a backslash
    - `broken`: a cell that only starts with a quote, or quotes that make a row too short
    - `swallow`: quotes that join lines which could each be a row
    - `needless`: quotes around a cell that would do without
    """

    def __init__(self, delimiter: str, width: int, quoted_header: bool, crlf: bool) -> None:
        self.delimiter, self.width, self.crlf = delimiter, width, crlf
        self.is_tsv = delimiter == "\t"
        self.seen: Counter[str] = Counter(proof=int(quoted_header))
        self.lines = {"proof": 1} if quoted_header else {}
        self._wrapped: Counter[int] = Counter()
        """For each column, how many of its cells are in quotes."""
        self._bare: set[int] = set()
        """The columns that have a cell without quotes."""
        self._unlike_excel = False

    def add(self, row: CsvRow) -> None:
        if '"' in row.raw:
            self._weigh_cells(row)
        if self.is_tsv and not self._conclusive and row.fits(self.width):
            for column, cell in enumerate(row.cells[: self.width]):
                if cell and "\r" not in cell:
                    quoted = bool(row.quoted) and row.quoted[column]
                    if quoted:
                        self._wrapped[column] += 1
                    else:
                        self._bare.add(column)
                    if quoted != ("," in cell):
                        self._unlike_excel = True

    def _note(self, kind: str, row: CsvRow, count: int = 1) -> None:
        if count:
            self.seen[kind] += count
            self.lines.setdefault(kind, row.line)

    def _weigh_cells(self, row: CsvRow) -> None:
        if row.broken:
            self._note("broken", row)
        widths = [text.count(self.delimiter) + 1 for text in row.raw.split("\n")]
        last = 0
        for cell, quoted in zip_longest(row.cells, row.quoted):
            first, last = last, last + cell.count("\n")  # the cell's lines within the row
            has_marks, doubled = self.delimiter in cell or first < last, '"' in cell
            if not quoted:
                self._note("inner", row, cell.count('"'))
                self._note("backslash", row, cell.count('\\"'))
            elif not has_marks and not doubled:
                self._note("needless", row)
            elif not row.fits(self.width):
                if has_marks:
                    self._note("broken", row)
            elif first < last and not doubled and widths[last] == widths[first] >= self.width:
                self._note("swallow", row)
            else:
                self._note("proof", row)

    @property
    def strays(self) -> int:
        return self.seen["inner"] + self.seen["broken"]

    @property
    def _conclusive(self) -> bool:
        return bool(self.seen["proof"] or self.strays)

    def suffices(self, line: int) -> bool:
        """Whether there is no need to read past `line`. Stray quotes in a CSV prove nothing.

        After a proof, quotes are never text. The reader weighs the whole file if it meets a stray.
        """
        if self.seen["proof"]:
            return not self.strays
        return self.is_tsv and self.strays >= 20 and line > FIRST_LINES

    def choose(self) -> str:
        """Give the value for `quoting`, or raise `BadFile` if the file can be read in two ways."""
        seen = self.seen
        if seen["backslash"] and seen["broken"] and 2 * seen["backslash"] >= seen["broken"]:
            raise BadFile(
                f"line {self.lines['backslash']:,} has a backslash before a quote. Set `quoting: "
                "backslash` if that escapes it, or else `quoting: csv` or `quoting: none`"
            )
        if not self._conclusive:
            if seen["swallow"]:
                raise self._unclear("swallow", "opens a quote that a later line closes")
            return self._judge_needless() if self.is_tsv and seen["needless"] else "csv"
        if not self.strays:
            return "csv"
        if not seen["proof"] and (self.is_tsv or not seen["needless"]):
            return "none"
        if seen["swallow"]:
            raise self._unclear("swallow", "opens a quote that a later line closes")
        if seen["proof"] > self.strays or not self.is_tsv:
            return "csv"
        raise self._unclear(
            "broken" if seen["broken"] else "inner",
            f"has a stray quote, but line {self.lines['proof']:,} is quoted as in CSV",
        )

    def _unclear(self, kind: str, finding: str) -> BadFile:
        return BadFile(
            f"line {self.lines[kind]:,} {finding}, so the file can be read in two ways. {CHOICE}"
        )

    def _judge_needless(self) -> str:
        """Choose for a TSV whose only quotes are around cells that would do without.

        Writers of TSV quote the cells that need it, or whole columns, or as Excel does those with
        a comma. Quotes in any other pattern were in the text.
        """
        whole_columns = self._bare.isdisjoint(self._wrapped)
        if not self._wrapped or (whole_columns and max(self._wrapped.values()) >= 3):
            return "csv"
        if self._unlike_excel and not whole_columns:
            return "none"
        if not self._unlike_excel and self.crlf:
            return "csv"
        raise self._unclear("needless", "has a cell that is wholly in quotes")
