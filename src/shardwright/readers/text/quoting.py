"""Decides whether a file's quotes wrap its cells or are part of the text.

Both kinds of file are common, and reading one as the other loses rows or changes text without
any error. So the file is read as CSV, and what that reading meets is weighed.
"""

from collections import Counter

import numpy as np
import pyarrow.compute as pc

from shardwright.base.errors import BadFile
from shardwright.readers.text.cells import LF, Cells, Mask, Places
from shardwright.records.columns import as_mask

CHOICE = "Set `quoting: csv` if quotes wrap cells in this file, or `quoting: none` if they are text"


class Evidence:
    """Counts of what speaks for either reading, with the first line of each kind:

    - `proof`: a quoted header, a doubled quote, or quotes that keep a row to its width
    - `inner`: a quote in the middle of an unquoted cell
    - `broken`: a cell that only starts with a quote, or quotes that make a row too short
    - `swallow`: quotes that join lines which could each be a row
    - `needless`: quotes around a cell that would do without
    """

    def __init__(self, delimiter: str, width: int, quoted_header: bool, crlf: bool) -> None:
        self.is_tsv, self.width, self.crlf = delimiter == "\t", width, crlf
        self.seen: Counter[str] = Counter(proof=int(quoted_header))
        self.lines = {"proof": 1} if quoted_header else {}
        self._wrapped, self._bare = np.zeros((2, width), int)

    def add(self, cells: Cells, first_line: int) -> None:
        def note(kind: str, places: Places) -> None:
            if len(places):
                self.seen[kind] += len(places)
                self.lines.setdefault(kind, first_line + int(cells.lines_before(places[0])))

        opens, closes = cells.opens, cells.closes
        fits = cells.fit(self.width)[cells.row_of(cells.quoted)]
        has_marks = np.searchsorted(cells.marks, opens) < np.searchsorted(cells.marks, closes)
        doubled = cells.inner_quotes > 0
        swallows = fits & ~doubled & self._joins_rows(cells)
        note("proof", opens[fits & ~swallows & (doubled | has_marks)])
        note("swallow", opens[swallows])
        note("needless", opens[~has_marks & ~doubled])
        note("broken", cells.starts[cells.unclosed])
        note("broken", opens[~fits & has_marks])
        if len(cells.quotes) > 2 * len(opens) + cells.inner_quotes.sum():
            latest = np.append(closes, -1)[np.searchsorted(opens, cells.quotes, "right") - 1]
            loose = cells.quotes[cells.quotes > latest]
            note("inner", loose)
            note("backslash", loose[cells.bytes[loose - 1] == ord("\\")])
        if self.is_tsv and not self._conclusive:
            self._study_needless(cells)

    @property
    def _strays(self) -> int:
        return self.seen["inner"] + self.seen["broken"]

    @property
    def _conclusive(self) -> bool:
        return bool(self.seen["proof"] or self._strays)

    @property
    def one_sided(self) -> bool:
        """Whether there is no need to read on. A few stray quotes in a CSV prove nothing."""
        if self.seen["proof"]:
            return not self._strays
        return self._strays >= 20 and self.is_tsv

    def verdict(self) -> str:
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
        if not self._strays:
            return "csv"
        if not seen["proof"] and (self.is_tsv or not seen["needless"]):
            return "none"
        if seen["swallow"]:
            raise self._unclear("swallow", "opens a quote that a later line closes")
        if seen["proof"] > self._strays or not self.is_tsv:
            return "csv"
        raise self._unclear(
            "broken" if seen["broken"] else "inner",
            f"has a stray quote, but line {self.lines['proof']:,} is quoted as in CSV",
        )

    def _unclear(self, kind: str, finding: str) -> BadFile:
        return BadFile(
            f"line {self.lines[kind]:,} {finding}, so the file can be read in two ways. {CHOICE}"
        )

    def _joins_rows(self, cells: Cells) -> Mask:
        widths = np.diff(np.flatnonzero(cells.bytes[cells.marks] == LF), prepend=-1)
        first, last = cells.lines_before(cells.opens), cells.lines_before(cells.closes)
        return (first < last) & (widths[first] >= self.width) & (widths[last] == widths[first])

    def _study_needless(self, cells: Cells) -> None:
        is_quoted = np.zeros(len(cells.starts), bool)
        is_quoted[cells.quoted] = True
        firsts = cells.firsts[cells.fit(self.width)]
        for column in range(self.width):
            text, quoted = cells.text(firsts + column).view("binary"), is_quoted[firsts + column]
            comma = as_mask(pc.match_substring(text, ","))
            delicate = as_mask(pc.match_substring_regex(text, r"^$|\r"))
            self._wrapped[column] += (quoted & ~delicate).sum()
            self._bare[column] += (~quoted & ~delicate).sum()
            self.seen["unlike Excel"] += int(((quoted != comma) & ~delicate).sum())

    def _judge_needless(self) -> str:
        """Writers of TSV quote the cells that need it, or whole columns, or as Excel does those
        with a comma. Quotes in any other pattern were in the text."""
        whole_columns = not self._bare[self._wrapped > 0].any()
        if not self._wrapped.any() or (whole_columns and self._wrapped.max() >= 3):
            return "csv"
        if self.seen["unlike Excel"] and not whole_columns:
            return "none"
        if not self.seen["unlike Excel"] and self.crlf:
            return "csv"
        raise self._unclear("needless", "has a cell that is wholly in quotes")
