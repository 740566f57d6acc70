"""Finds each sample's table row, for all inputs at once."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.database import Database, in_bulk
from shardwright.core.samples.columns import joined_bytes
from shardwright.core.samples.equality import composed
from shardwright.util.media import MEDIA_EXTENSIONS

RowNumbers = NDArray[np.int64]

MEDIA_ENDING = f"(?is)(.)\\.({'|'.join(sorted(MEDIA_EXTENSIONS))})$"
"""In `22.05` there is none."""
NAMES = """
    CREATE OR REPLACE TABLE names AS
    SELECT name, min(row) AS row, count(*) AS copies FROM {keys} WHERE name != '' GROUP BY name
"""
REPEATS = """
    SELECT keys.row, names.row FROM {keys} AS keys JOIN (FROM names WHERE copies > 1) AS names
    USING (name) WHERE keys.row != names.row ORDER BY keys.row
"""
BARE_NAMES = f"""(
    SELECT regexp_replace(name, '{MEDIA_ENDING}', '\\1') AS name, min(row) AS row,
        arg_min(regexp_matches(name, '{MEDIA_ENDING}'), row) AS had_extension
    FROM names GROUP BY ALL
)"""
DEPTHS = "SELECT DISTINCT strlen(name) - strlen(replace(name, '/', '')) FROM names ORDER BY 1 DESC"
FIND = """
    SELECT sample, row, {flag}
    FROM {names} JOIN (SELECT sample, {name} AS name FROM samples) USING (name)
"""


@dataclass(frozen=True)
class RowMatches:
    rows: RowNumbers
    """For each sample its row, or -1."""
    repeated: RowNumbers
    """Rows whose key an earlier row has."""
    firsts: RowNumbers
    """For each of those, the first such row."""
    unused: RowNumbers
    """Other rows that no sample matched."""


def match_rows(
    database: Database, keys: str, count: int, values: "Values", by_path: bool
) -> RowMatches:
    """Match the samples' values with `keys`, a relation of `count` rows with `row` and `name`.

    By path, a sample takes the row whose key is the longest ending of its path, at a folder
    boundary. Only one without such a row is matched again with media extensions ignored. A key
    with another extension than the sample's then serves only if no other has a claim to it.
    """
    database.run(NAMES.format(keys=keys))
    rows, lent = np.full(values.count, -1), np.zeros(values.count, bool)

    def find(names: str, name: str, flag: str, bare: bool = False) -> None:
        if (rows < 0).any():
            query = FIND.format(names=names, name=name, flag=flag)
            for batch in database.stream(query, samples=values.of(rows < 0, by_path, bare)):
                samples = batch[0].to_numpy()
                rows[samples], lent[samples] = batch[1], batch[2].to_numpy(zero_copy_only=False)

    if by_path:
        endings = [_ending(depth + 1) for (depth,) in database.run(DEPTHS)]
        for ending in endings:
            find("names", ending, "false")
        for ending in endings:
            find(BARE_NAMES, ending, "had_extension", bare=True)
    else:
        find("names", "name", "false")
    takers = np.bincount(rows[rows >= 0], minlength=count)
    rows[np.flatnonzero(lent)[takers[rows[lent]] > 1]] = -1

    pairs = [np.empty((2, 0), np.int64)]
    if database.run("FROM names WHERE copies > 1 LIMIT 1"):
        pairs += [np.stack(batch.columns) for batch in database.stream(REPEATS.format(keys=keys))]
    database.run("DROP TABLE names")
    repeated, firsts = np.concatenate(pairs, axis=1)
    idle = np.ones(count, bool)
    idle[rows[rows >= 0]] = idle[repeated] = False
    return RowMatches(rows, repeated, firsts, np.flatnonzero(idle))


def _ending(steps: int) -> str:
    """Return SQL for the last so many steps of the path `name`."""
    if steps == 1:
        return "split_part(name, '/', -1)"
    return f"array_to_string(list_reverse(list_reverse(string_split(name, '/'))[:{steps}]), '/')"


class Values:
    """The samples' paths or values, which are read again, input by input, for each query."""

    def __init__(self, inputs: Sequence[Callable[[], pa.Array]]) -> None:
        self._inputs = inputs
        self.starts = np.cumsum([0, *(len(read()) for read in inputs)])
        self.count = int(self.starts[-1])

    def at(self, sample: int) -> str:
        number = int(np.searchsorted(self.starts, sample, "right")) - 1
        return self._inputs[number]()[sample - self.starts[number]].as_py() or ""

    def of(self, chosen: NDArray[np.bool_], by_path: bool, bare: bool) -> Iterator[pa.RecordBatch]:
        """Yield `sample` and `name` of the chosen ones."""

        def batches() -> Iterator[pa.RecordBatch]:
            for read, start, stop in zip(self._inputs, self.starts, self.starts[1:], strict=False):
                if len(own := np.flatnonzero(chosen[start:stop])):
                    names = (as_paths if by_path else tidy)(read().take(own))
                    if bare:
                        names = pc.replace_substring_regex(names, MEDIA_ENDING, r"\1")
                    yield pa.record_batch({"sample": own + start, "name": names})

        return in_bulk(batches())


def match_members(keys: pa.Array, paths: Iterable[pa.Array]) -> RowMatches:
    """Match keys and paths that are in memory."""
    table = pa.record_batch({"row": np.arange(len(keys)), "name": as_paths(keys)})
    values = Values([partial(pa.array, own) for own in paths])
    with tempfile.TemporaryDirectory() as scratch:
        database = Database(Path(scratch))
        database.run("CREATE TABLE keys AS FROM given", given=[table])
        return match_rows(database, "keys", len(keys), values, by_path=True)


def rooted(keys: pa.Array, strip: str | None, folder: str) -> pa.Array:
    """The keys without the start `strip`, and then with that of the folder."""
    keys = as_paths(keys)
    if strip and (start := as_paths(pa.array([strip]))[0].as_py()):
        rest = pc.utf8_slice_codeunits(keys, len(start))
        keys = as_paths(pc.if_else(pc.starts_with(keys, start), rest, keys))
    if not folder:
        return keys
    return as_paths(
        pc.if_else(pc.equal(keys, ""), keys, pc.binary_join_element_wise(folder, keys, "/"))
    )


def tidy(names: pa.Array) -> pa.Array:
    """In one Unicode normal form, and without spaces around. A null is empty."""
    return composed(pc.ascii_trim_whitespace(names.cast(pa.string()).fill_null("")))


def as_paths(names: pa.Array) -> pa.Array:
    """Tidy, with forward slashes, and without a leading `./` or `/`."""
    names = tidy(names)
    if b"\\" in joined_bytes(names).tobytes():
        names = pc.replace_substring(names, "\\", "/")
    if pc.starts_with(names, "./").true_count or pc.starts_with(names, "/").true_count:
        names = pc.replace_substring_regex(names, r"^(\.?/)+", "")
    return names
