"""Cuts the table into one slice an input, so that an edit reconverts only the inputs it touches.

Row N of a slice belongs to the member at position N.
"""

import hashlib
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.base.errors import BuildError
from shardwright.base.words import counted
from shardwright.config.sources.text import EVERY_SPLIT, Table
from shardwright.inputs import Input
from shardwright.records.columns import POSITION, Wanted, as_mask, user_fields, with_bookkeeping
from shardwright.records.hashing import hash_column
from shardwright.records.ledger import Ledger
from shardwright.tables.match import Matches, match_members
from shardwright.tables.read import CLASH_PREFIX, TableReader
from shardwright.tables.strings import drain, fingerprint

MATCHED = "__matched__"


class SlicedTable:
    def __init__(
        self,
        settings: Table,
        files: Sequence[Input],
        members: Sequence[tuple[str, pa.Array]],
        wanted: Wanted,
        source_columns: Sequence[str],
    ) -> None:
        """`members` holds each input's split and member paths. A column named as one of the
        source's own is renamed, as the key column often is `image`."""

        def renamed(name: str) -> str:
            return CLASH_PREFIX + name if name in source_columns else name

        own_names = wanted and {name.removeprefix(CLASH_PREFIX) for name in wanted} | wanted
        table = TableReader(settings, own_names).read(files)
        self.schema = pa.schema(field.with_name(renamed(field.name)) for field in table.schema)
        """All the table's columns, wanted or not."""

        whole = {
            name: drain(chunks, table.schema.field(name).type)
            for name, chunks in table.columns.items()
        }
        self.warnings = table.warnings
        self._rows = [np.full(len(paths), -1, np.int32) for _, paths in members]
        starts = np.cumsum([0, *table.sizes])
        for split, run in groupby(range(len(files)), key=lambda number: files[number].split):
            first, stop = (own := list(run))[0], own[-1] + 1
            keys = whole[table.key][starts[first] : starts[stop]]
            served = [n for n, (home, _) in enumerate(members) if split in (EVERY_SPLIT, home)]
            matches = match_members(keys, [members[number][1] for number in served])
            _check_files_agree(matches, keys, files[first:stop], starts[first:stop] - starts[first])
            self.warnings += _warnings(matches, keys)
            rows = np.where(matches.rows < 0, -1, matches.rows + starts[first]).astype(np.int32)
            edges = np.cumsum([len(self._rows[number]) for number in served])
            for number, found in zip(served, np.split(rows, edges), strict=False):
                self._rows[number] = found

        kept = [name for name in whole if wanted is None or renamed(name) in wanted]
        self._columns = [whole[name] for name in kept]
        self._fields = [self.schema.field(renamed(name)) for name in kept]

    def slice(self, number: int) -> pa.RecordBatch:
        rows = self._rows[number]
        places = pa.array(rows, mask=rows < 0)
        taken = [
            column.take(places).cast(field.type)
            for column, field in zip(self._columns, self._fields, strict=True)
        ]
        schema = pa.schema([*self._fields, (MATCHED, pa.bool_())])
        return pa.RecordBatch.from_arrays([*taken, pa.array(rows >= 0)], schema=schema)


def _check_files_agree(
    matches: Matches, keys: pa.Array, files: Sequence[Input], starts: NDArray[np.int64]
) -> None:
    """Two folders may each hold a `0.png` and a table for it. The first must not serve both."""
    if len(files) < 2 or not len(matches.repeated):
        return
    firsts = match_members(keys, [keys.take(matches.repeated)]).rows
    one, other = (np.searchsorted(starts, rows, "right") - 1 for rows in (firsts, matches.repeated))
    takers = np.bincount(matches.rows[matches.rows >= 0], minlength=len(keys))
    for at in np.flatnonzero((one != other) & (takers[firsts] > 1))[:1]:
        raise BuildError(
            f"source.table: '{keys[int(firsts[at])]}' is a key in {files[one[at]].origin} and in "
            f"{files[other[at]].origin}, and names several images, so their rows cannot be told "
            "apart. Give each split its own table, as in `files: {train: ..., test: ...}`, or put "
            "the folder into the keys."
        )


def _warnings(matches: Matches, keys: pa.Array) -> list[str]:
    warnings = []
    if len(unused := matches.unused):
        example = keys[int(unused[0])].as_py() or ""
        warnings.append(
            counted("{n} table <row has|rows have> no image", len(unused))
            + f", such as '{example}'."
        )
    if len(repeated := matches.repeated):
        warnings.append(
            counted("{n} table <row repeats|rows repeat> a key", len(repeated))
            + f", such as '{keys[int(repeated[0])]}'. The first row with each key is used."
        )
    return warnings


def slice_digest(rows: pa.RecordBatch) -> str:
    parts = (
        fingerprint(column) if column.type == pa.string() else hash_column(column).tobytes()
        for column in rows.columns
    )
    return hashlib.sha256(b"".join(parts)).hexdigest()


def join_slice(
    batch: pa.RecordBatch, rows: pa.RecordBatch, settings: Table, ledger: Ledger
) -> pa.RecordBatch:
    """Add the slice's columns to a source's batch, and drop the members that have no row."""
    unmatched = ~as_mask(rows[MATCHED].take(batch[POSITION]))
    reason = f"no table row: nothing in the column '{settings.key}' names this member"
    if settings.unmatched == "reject":
        batch = ledger.drop(batch, unmatched, "rejected", f"{reason}; see `table.unmatched`")
    elif settings.unmatched == "filter":
        batch = ledger.drop(batch, unmatched, "filtered", reason)
    else:
        ledger.warn("{n} <image has|images have> no table row.", int(unmatched.sum()))
    extra = rows.drop_columns(MATCHED).take(batch[POSITION])
    schema = with_bookkeeping([*user_fields(batch.schema), *extra.schema])
    arrays = [(extra if name in extra.schema.names else batch)[name] for name in schema.names]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
