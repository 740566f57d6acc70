"""Warnings and errors about how a table's rows match the samples."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shardwright.config.table import Table
from shardwright.index.join.match import RowMatches, Values
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BuildError
from shardwright.util.words import counted

UNNAMED = re.compile(r"column_1|Unnamed: 0|index|level_0|__index_level_0__")
"""What the row numbers of a pandas frame end up being called."""


Written = Callable[[int, int], list[str]]
"""Gives so many keys from a row on, as the table's files have them."""


@dataclass(frozen=True)
class Joining:
    """How one table is joined."""

    settings: Table
    setting: str
    """Its key in the config."""
    number: int
    column: str | None
    """The samples' column that it goes by, or None for their paths."""
    noun: str


class Findings:
    def __init__(self, joining: Joining) -> None:
        self._joining, self._settings = joining, joining.settings
        self._noun = "sample" if joining.column else joining.noun
        self._warnings: list[str] = []
        self._matched = False
        self._mismatch: str | None = None

    def add(
        self,
        matches: RowMatches,
        written: Written,
        values: Values,
        files: Sequence[Input],
        edges: NDArray[np.int64],
    ) -> None:
        """Look at the matches of one split's table files, whose rows lie between `edges`."""
        takers = np.bincount(matches.rows[matches.rows >= 0], minlength=edges[-1])
        column = self._joining.column
        self._matched |= bool(takers.any())

        def warn(message: str, rows: NDArray[np.integer], ending: str = "") -> None:
            if len(rows):
                # A column's values are content, which a sample that is left out must not publish.
                example = "" if column else f", such as '{written(int(rows[0]), 1)[0]}'"
                self._warnings.append(f"{counted(message, len(rows))}{example}.{ending}")

        beside, left = "", np.flatnonzero(matches.rows < 0)
        if len(left) and len(matches.unused):
            (key,), value = written(int(matches.unused[0]), 1), values.at(int(left[0]))
            ours = f"a sample's '{column}'" if column else "a path"
            self._mismatch = self._mismatch or f"A key is '{key}', and {ours} is '{value}'"
            beside = "" if column else f" A file without a row is '{value.rpartition('/')[2]}'."
        warn(f"{{n}} table <row has|rows have> no {self._noun}", matches.unused, beside)
        if not self._settings.repeats:
            ending = " The first row with each key is used; `repeats: list` keeps all."
            warn("{n} table <row repeats|rows repeat> a key", matches.repeated, ending)
        if not column:
            self._check_files_agree(matches, written, takers, files, edges)
            ending = (
                " If only one is meant, put its folder into the key, or give each split its table."
            )
            warn(
                "{n} table <row names|rows name> several files", np.flatnonzero(takers > 1), ending
            )
        if UNNAMED.fullmatch(self._settings.key) and not column and counts_rows(written(0, 1000)):
            self._warnings.append(
                f"The table's key '{self._settings.key}' only counts its rows. If another column "
                "names the files, make that the `key`."
            )

    def conclude(self) -> list[str]:
        """Return the warnings, or raise if every sample would be rejected."""
        if self._mismatch and not self._matched and self._settings.unmatched == "reject":
            hint = (
                "The two must be equal. Choose another `key` or `match`."
                if self._joining.column
                else "A path must end with its key. Choose another `key`, cut the keys' start "
                "with `strip`, or give the form of the lines as `line`."
            )
            raise BuildError(
                f"{self._joining.setting}: no table row names any {self._noun}. "
                f"{self._mismatch}. {hint}"
            )
        return self._warnings

    def _check_files_agree(
        self,
        matches: RowMatches,
        written: Written,
        takers: NDArray[np.intp],
        files: Sequence[Input],
        edges: NDArray[np.int64],
    ) -> None:
        """Two folders may each hold a `0.png` and a table for it. The first must not serve both."""
        one, other = np.searchsorted(edges, [matches.firsts, matches.repeated], "right") - 1
        clashes = np.flatnonzero((one != other) & (takers[matches.firsts] > 1))
        if len(clashes):
            at = clashes[0]
            raise BuildError(
                f"{self._joining.setting}: '{written(int(matches.firsts[at]), 1)[0]}' is a key in "
                f"{files[one[at]].origin} and in {files[other[at]].origin}, and names several "
                f"{self._noun}s, so their rows cannot be told apart. Set `per_folder: true`, or "
                "give each split its own table, as in `files: {train: ..., test: ...}`."
            )


def counts_rows(values: Sequence[object]) -> bool:
    """Whether they are 0, 1, 2 or 1, 2, 3 and so on."""
    texts = list(map(str, values))
    return len(texts) > 1 and any(texts == list(map(str, range(n, n + len(texts)))) for n in (0, 1))
