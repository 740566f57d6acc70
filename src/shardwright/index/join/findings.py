"""Warnings and errors about how a table's rows match the members."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.formats.table.settings import Table
from shardwright.index.join.match import RowMatches, match_members
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BuildError
from shardwright.util.words import counted

UNNAMED = re.compile(r"column_1|Unnamed: 0|index|level_0|__index_level_0__")
"""What the row numbers of a pandas frame end up being called."""


class Findings:
    def __init__(self, settings: Table, noun: str) -> None:
        self._settings, self._noun = settings, noun
        self._warnings: list[str] = []
        self._matched = False
        self._mismatch: str | None = None

    def add(
        self,
        matches: RowMatches,
        keys: pa.Array,
        written: pa.Array,
        paths: Sequence[pa.Array],
        files: Sequence[Input],
        edges: NDArray[np.int64],
    ) -> None:
        """For the table files of one split. `written` holds the keys as those files have them."""
        takers = np.bincount(matches.rows[matches.rows >= 0], minlength=len(keys))
        self._check_files_agree(matches, keys, takers, files, edges)
        self._matched |= bool(takers.any())

        def warn(message: str, rows: NDArray[np.integer], ending: str = "") -> None:
            if len(rows):
                example = written[int(rows[0])].as_py() or ""
                self._warnings.append(
                    f"{counted(message, len(rows))}, such as '{example}'.{ending}"
                )

        beside, left = "", np.flatnonzero(matches.rows < 0)
        if len(left) and len(matches.unused):
            key, path = (
                written[int(matches.unused[0])],
                pa.chunked_array(paths)[int(left[0])].as_py(),
            )
            self._mismatch = self._mismatch or f"A key is '{key}', and a path is '{path}'"
            beside = f" A file without a row is '{path.rpartition('/')[2]}'."
        warn(f"{{n}} table <row has|rows have> no {self._noun}", matches.unused, beside)
        if not self._settings.repeats:
            ending = " The first row with each key is used; `repeats: list` keeps all."
            warn("{n} table <row repeats|rows repeat> a key", matches.repeated, ending)
        ending = " If only one is meant, put its folder into the key, or give each split its table."
        warn("{n} table <row names|rows name> several files", np.flatnonzero(takers > 1), ending)
        if UNNAMED.fullmatch(self._settings.key) and counts_rows(written[:1000].to_pylist()):
            self._warnings.append(
                f"The table's key '{self._settings.key}' only counts its rows. If another column "
                "names the files, make that the `key`."
            )

    def conclude(self) -> list[str]:
        """The warnings. It raises if every sample would be rejected."""
        if self._mismatch and not self._matched and self._settings.unmatched == "reject":
            raise BuildError(
                f"source.table: no table row names any {self._noun}. {self._mismatch}. A path must "
                "end with its key. Choose another `key`, cut the keys' start with `strip`, or give "
                "the form of the lines as `line`."
            )
        return self._warnings

    def _check_files_agree(
        self,
        matches: RowMatches,
        keys: pa.Array,
        takers: NDArray[np.intp],
        files: Sequence[Input],
        edges: NDArray[np.int64],
    ) -> None:
        """Two folders may each hold a `0.png` and a table for it. The first must not serve both."""
        if len(files) < 2 or not len(matches.repeated):
            return
        firsts = match_members(keys, [keys.take(matches.repeated)]).rows
        one, other = (
            np.searchsorted(edges, rows, "right") - 1 for rows in (firsts, matches.repeated)
        )
        clashes = np.flatnonzero((one != other) & (takers[firsts] > 1))
        if len(clashes):
            at = clashes[0]
            raise BuildError(
                f"source.table: '{keys[int(firsts[at])]}' is a key in {files[one[at]].origin} and "
                f"in {files[other[at]].origin}, and names several {self._noun}s, so their rows "
                "cannot be told apart. Set `per_folder: true`, or give each split its own table, "
                "as in `files: {train: ..., test: ...}`."
            )


def counts_rows(values: Sequence[object]) -> bool:
    """Whether they are 0, 1, 2 or 1, 2, 3 and so on."""
    texts = list(map(str, values))
    return len(texts) > 1 and any(texts == list(map(str, range(n, n + len(texts)))) for n in (0, 1))
