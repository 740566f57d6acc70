"""Cuts the table into one slice an input, so that an edit reconverts only the inputs it touches.

Row N of a slice belongs to the member at position N.
"""

import hashlib
import os
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.source import EVERY_SPLIT
from shardwright.config.table import SideTable
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.columns import (
    POSITION,
    Wanted,
    as_mask,
    user_fields,
    with_bookkeeping,
)
from shardwright.core.samples.hashing import hash_column
from shardwright.core.samples.nested import lists_of
from shardwright.core.samples.notes import Notes
from shardwright.formats.table.read import CLASH_PREFIX, TableReader
from shardwright.formats.table.settings import Table
from shardwright.index.join.findings import Findings
from shardwright.index.join.match import RowNumbers, match_members, rooted
from shardwright.index.join.strings import drain, fingerprint
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BuildError, suggest
from shardwright.util.files import digest

MATCHED, LABEL = "__matched__", "__label__"


class SlicedTable:
    def __init__(
        self,
        settings: Table,
        files: Sequence[Input],
        members: Sequence[tuple[Input, pa.Array]],
        wanted: Wanted,
        source: pa.Schema,
        noun: str,
    ) -> None:
        """`members` holds each input with its members' paths. A column named as one of the
        source's own is renamed, as the key column often is `image`."""

        def renamed(name: str) -> str:
            return CLASH_PREFIX + name if source.get_all_field_indices(name) else name

        self._settings = settings
        needed = wanted
        if wanted:
            own_names = {name.removeprefix(CLASH_PREFIX) for name in wanted}
            needed = wanted | own_names | {settings.label or settings.key}
        table = TableReader(settings, needed).read(files)
        whole = {
            name: drain(chunks, table.schema.field(name).type)
            for name, chunks in table.columns.items()
        }
        self._labels = _class_numbers(settings.label, whole, source) if settings.label else None
        fields = {
            f.name: f.with_name(renamed(f.name)) for f in table.schema if f.name != settings.label
        }
        self._listed = {
            fields[name].name for name in fields if settings.repeats == "list" and name != table.key
        }
        self.schema = pa.schema(
            _list_field(f) if f.name in self._listed else f for f in fields.values()
        )
        """All the table's columns, wanted or not."""
        self._columns = [
            (whole[name], field)
            for name, field in fields.items()
            if name in whole and (wanted is None or field.name in wanted)
        ]

        self._members, self._findings = members, Findings(settings, noun)
        self._rows: dict[int, RowNumbers] = {}
        """For each input that has a table, the row of each member, or -1."""
        self._firsts = np.arange(sum(table.sizes) if self._listed else 0, dtype=np.int32)
        """For lists, the first row with each row's key."""
        starts = np.cumsum([0, *table.sizes])
        for _, run in groupby(range(len(files)), key=lambda number: files[number].split):
            own = list(run)
            first, stop = own[0], own[-1] + 1
            self._match(whole[table.key], files[first:stop], starts[first : stop + 1])
        self.warnings = table.warnings + self._findings.conclude()
        self._order = np.argsort(self._firsts, kind="stable")
        self._firsts = self._firsts[self._order]
        self._claimed: dict[tuple[str, str], NDArray[np.bool_]] = {}
        if settings.unmatched == "rest":
            for number, rows in self._rows.items():
                place = _place(members[number][0])
                self._claimed[place] = self._claimed.get(place, rows >= 0) | (rows >= 0)

    def _match(self, column: pa.Array, files: Sequence[Input], starts: NDArray[np.int64]) -> None:
        """`files` are those of one split, and their rows lie between `starts`."""
        written, edges = column[starts[0] : starts[-1]], starts - starts[0]
        keys, originals = self._keys(written, files, edges), dict[tuple[str, str], int]()
        twins = {  # `split_by` has each input once a split
            number: originals.setdefault(_place(item), number)
            for number, (item, _) in enumerate(self._members)
            if files[0].split in (EVERY_SPLIT, item.split)
        }
        paths = [self._paths(*self._members[number]) for number in originals.values()]
        matches = match_members(keys, paths)
        self._findings.add(matches, keys, written, paths, files, edges)
        if self._listed and len(matches.repeated):
            earlier = match_members(keys, [keys.take(matches.repeated)]).rows
            self._firsts[matches.repeated + starts[0]] = earlier + starts[0]
        rows = np.where(matches.rows < 0, -1, matches.rows + starts[0]).astype(np.int32)
        pieces = np.split(rows, np.cumsum(list(map(len, paths))))
        found = dict(zip(originals.values(), pieces, strict=False))
        self._rows |= {number: found[original] for number, original in twins.items()}

    def _keys(self, keys: pa.Array, files: Sequence[Input], edges: NDArray[np.int64]) -> pa.Array:
        strip = self._settings.strip
        if not self._settings.per_folder:
            return rooted(keys, strip, "") if strip else keys
        spans = zip(files, edges, edges[1:], strict=False)
        return pa.concat_arrays(
            [rooted(keys[a:b], strip, _folder(file.origin)) for file, a, b in spans]
        )

    def _paths(self, item: Input, paths: pa.Array) -> pa.Array:
        if item.loose or not self._settings.per_folder:
            return paths
        return rooted(paths, None, _folder(f"{item.origin}/"))

    def slice(self, number: int) -> pa.RecordBatch:
        item, paths = self._members[number]
        rows = self._rows.get(number, np.full(len(paths), -1, np.int32))
        places, arrays = pa.array(rows, mask=rows < 0), {}
        for column, field in self._columns:
            if field.name in self._listed:
                arrays[field.name] = self._lists(column, field, places)
            else:
                arrays[field.name] = column.take(places).cast(field.type)
        fields = list(map(self.schema.field, arrays))
        if self._labels is not None:
            arrays[LABEL] = self._labels.take(places)
            fields.append(pa.field(LABEL, pa.int64()))
        matched = rows >= 0
        if number not in self._rows and self._settings.unmatched in ("keep", "rest"):
            matched = ~self._claimed.get(_place(item), matched)
        return pa.record_batch(
            [*arrays.values(), pa.array(matched)],
            schema=pa.schema([*fields, (MATCHED, pa.bool_())]),
        )

    def _lists(self, column: pa.Array, field: pa.Field, places: pa.Array) -> pa.Array:
        """For each first row, the values of all rows with its key."""
        rows = places.fill_null(-1).to_numpy()
        starts = np.searchsorted(self._firsts, rows)
        lengths = np.searchsorted(self._firsts, rows, "right") - starts
        within = np.arange(lengths.sum()) + np.repeat(
            starts - np.cumsum(lengths) + lengths, lengths
        )
        items = column.take(self._order[within]).cast(field.type)
        if not Notes.of(field).free_json:
            return lists_of(lengths, items, places)
        joined = pc.binary_join(lists_of(lengths, items.fill_null("null"), places), ",")
        return pc.binary_join_element_wise("[", joined, "]", "")


def _place(item: Input) -> tuple[str, str]:
    return digest([file.origin for file in item.files]), str(item.detail.get("inside"))


def _folder(path: str) -> str:
    return os.fsencode(os.path.dirname(path)).decode(errors="backslashreplace")


def _list_field(field: pa.Field) -> pa.Field:
    return field if Notes.of(field).free_json else columns.list_field(field)


def _class_numbers(name: str, table: dict[str, pa.Array], source: pa.Schema) -> pa.Array:
    classes = columns.class_names(source.field("label")) if "label" in source.names else None
    if not classes:
        raise BuildError(
            "source.table.label: needs the classes that `{label}` in `from_path` finds."
        )
    if name not in table:
        raise BuildError(f"source.table.label: there is no column '{name}'. {suggest(name, table)}")
    names = table[name].cast(pa.string())
    numbers = pc.index_in(names, pa.array(classes)).cast(pa.int64())
    unknown = names.filter(pc.and_(numbers.is_null(), pc.not_equal(names, ""))).drop_null()
    if len(unknown):
        raise BuildError(
            f"source.table.label: '{unknown[0]}' is none of the classes, such as '{classes[0]}'. "
            "List them all under `source.classes`."
        )
    return numbers


def slice_digest(rows: pa.RecordBatch) -> str:
    parts = (
        fingerprint(column) if column.type == pa.string() else hash_column(column).tobytes()
        for column in rows.columns
    )
    return hashlib.sha256(b"".join(parts)).hexdigest()


def join_slice(
    batch: pa.RecordBatch, rows: pa.RecordBatch, settings: SideTable, ledger: Ledger, noun: str
) -> pa.RecordBatch:
    """Add the slice's columns to a source's batch, and drop the members that have no row."""
    unmatched = ~as_mask(rows[MATCHED].take(batch[POSITION]))
    reason = f"no table row: nothing in the column '{settings.key}' names this member"
    if settings.unmatched == "reject":
        batch = ledger.drop(batch, unmatched, "rejected", f"{reason}; see `table.unmatched`")
    elif settings.unmatched == "rest":
        batch = ledger.drop(batch, unmatched, "filtered", "in another split: see `table.files`")
    elif settings.unmatched == "filter":
        batch = ledger.drop(batch, unmatched, "filtered", reason)
    else:
        ledger.warn(f"{{n}} <{noun} has|{noun}s have> no table row.", int(unmatched.sum()))
    if settings.label and "label" in batch.schema.names:
        labels = pc.coalesce(batch["label"], rows[LABEL].take(batch[POSITION]))
        batch = columns.replace_column(batch, batch.schema.field("label"), labels)
    own = [
        n for n in rows.schema.names if n not in (MATCHED, LABEL) and not n.startswith("__load_")
    ]
    extra = rows.select(own).take(batch[POSITION])
    schema = with_bookkeeping([*user_fields(batch.schema), *extra.schema])
    joined = set(own)
    arrays = [(extra if name in joined else batch)[name] for name in schema.names]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
