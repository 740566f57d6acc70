"""Cuts a table into one slice an input, so that an edit reconverts only the inputs it touches.

Row N of a slice belongs to the sample at position N.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.splits import EVERY_SPLIT
from shardwright.core.database import Database, in_bulk
from shardwright.core.recipes import groups
from shardwright.core.samples import columns
from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.hashing import hash_column
from shardwright.core.samples.nested import lists_of
from shardwright.core.samples.notes import Notes
from shardwright.formats.table.read import CLASH_PREFIX, Contents, TableReader
from shardwright.index.join.apply import LABEL, MATCHED
from shardwright.index.join.carrier import from_carrier, to_carrier
from shardwright.index.join.findings import Findings, Joining
from shardwright.index.join.match import RowNumbers, Values, match_rows, rooted, tidy
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BuildError, suggest
from shardwright.util.files import digest, scratch_folder

ROWS_AT_ONCE = 1 << 14
TOO_LONG = re.compile("offset overflow|maximum total string size")
"""How Arrow and DuckDB say that an array would pass 2 GiB."""
KEYS = "(SELECT row - {low} AS row, name, written FROM rows WHERE row >= {low} AND row < {high})"
TAKEN = """
    SELECT input, position, {columns} FROM rows JOIN (
        SELECT input, position, row FROM matches
        UNION ALL SELECT input, position, repeats.row FROM again JOIN repeats ON again.row = first
    ) USING (row) ORDER BY input, position, row
"""


class SlicedTable:
    def __init__(
        self,
        joining: Joining,
        files: Sequence[Input],
        inputs: Sequence[Input],
        values_of: Callable[[int], pa.Array],
        wanted: Wanted,
        taken: pa.Schema,
        database: Database,
    ) -> None:
        """`values_of` gives an input's paths or values. The samples have the columns `taken`."""
        self._joining, self._settings, self._database = joining, joining.settings, database
        self._inputs, self._values_of = inputs, values_of
        self._rows: dict[int, RowNumbers] = {}
        """For each input that has a table, the row of each sample, or -1."""
        self._repeats = [np.empty((2, 0), np.int64)]
        with scratch_folder(database.scratch) as scratch:
            reader = TableReader(
                self._settings, self._needed(wanted), Path(scratch), joining.setting
            )
            contents = reader.read(files)
            self._choose_columns(contents, wanted, taken)
            sizes = np.zeros(len(files), np.int64)
            rows = in_bulk(self._loaded(contents, files, sizes))
            database.run("CREATE TABLE rows AS FROM loaded", loaded=rows)
        findings, starts = Findings(joining), np.cumsum([0, *sizes])
        for _, run in groupby(range(len(files)), key=lambda number: files[number].split):
            own = list(run)
            self._match(files[own[0] : own[-1] + 1], starts[own[0] : own[-1] + 2], findings)
        self.warnings = reader.warnings() + findings.conclude()
        self._slices = self._saved(self._cut())
        database.run("DROP TABLE rows")

    def slice(self, number: int) -> pa.RecordBatch:
        return self._slices.get_batch(number)

    def _needed(self, wanted: Wanted) -> Wanted:
        if not wanted:
            return wanted
        own_names = {re.sub(f"^({CLASH_PREFIX})+", "", name) for name in wanted}
        return wanted | own_names | {self._settings.label or self._settings.key}

    def _choose_columns(self, contents: Contents, wanted: Wanted, taken: pa.Schema) -> None:
        """Name the columns as the samples get them, and note which are carried to them.

        One whose name is taken gets a prefix, as the key column often is `image`. A key that
        equals a column of the samples would only repeat it.
        """
        settings, self._carried, offered = self._settings, {}, []
        for field in contents.schema:
            name = field.name
            if name == settings.label or (name == contents.key and self._joining.column):
                continue
            while taken.get_all_field_indices(field.name):
                field = field.with_name(CLASH_PREFIX + field.name)
            listed = settings.repeats == "list" and name != contents.key
            offered.append(_list_field(field) if listed else field)
            if name in contents.kept.names and (wanted is None or field.name in wanted):
                self._carried[name] = _Carried(field, listed)
        self.schema = pa.schema(offered)
        """All the table's columns, wanted or not."""
        if settings.label:
            self._classes = _classes(self._joining, contents.kept, taken)
            label = pa.field(f"{LABEL}{self._joining.number}", pa.int64())
            self._carried[settings.label] = _Carried(label, listed=False)

    def _loaded(
        self, contents: Contents, files: Sequence[Input], sizes: NDArray[np.int64]
    ) -> Iterator[pa.RecordBatch]:
        """Yield the table for DuckDB, and count each file's rows in `sizes`."""
        settings, start = self._settings, 0
        for number, batch in chain([(0, columns.empty_batch(contents.kept))], contents.batches):
            written = batch[contents.key]
            folder = _folder(files[number].origin) if settings.per_folder else ""
            names = (
                tidy(written) if self._joining.column else rooted(written, settings.strip, folder)
            )
            loaded = {
                "row": np.arange(start, start + len(batch)),
                "name": names,
                "written": pc.if_else(pc.equal(written, names), None, written),
            }
            for place, name in enumerate(self._carried):
                values = batch[name]
                if name == settings.label:
                    values = _class_numbers(self._joining, values, self._classes)
                loaded[f"c{place}"] = to_carrier(values)
            start += len(batch)
            sizes[number] += len(batch)
            yield pa.record_batch(loaded)

    def _match(self, files: Sequence[Input], starts: NDArray[np.int64], findings: Findings) -> None:
        """Match the `files` of one split, whose rows lie between `starts`."""
        low, high, originals = int(starts[0]), int(starts[-1]), dict[tuple[str, str], int]()
        twins = {  # `split_by` has each input once a split
            number: originals.setdefault(_place(item), number)
            for number, item in enumerate(self._inputs)
            if files[0].split in (EVERY_SPLIT, item.split)
        }
        values = Values([partial(self._values, number) for number in originals.values()])
        keys = KEYS.format(low=low, high=high)
        matches = match_rows(self._database, keys, high - low, values, not self._joining.column)

        def written(row: int, count: int) -> list[str]:
            among = f"WHERE row >= {row} AND row < {row + count} ORDER BY row"
            found = self._database.run(f"SELECT coalesce(written, name) FROM {keys} {among}")
            return [key for (key,) in found]

        findings.add(matches, written, values, files, starts - low)
        if self._settings.repeats == "list":
            self._repeats.append(np.stack([matches.repeated, matches.firsts]) + low)
        pieces = np.split(np.where(matches.rows < 0, -1, matches.rows + low), values.starts[1:])
        found = dict(zip(originals.values(), pieces, strict=False))
        self._rows |= {number: found[original] for number, original in twins.items()}

    def _values(self, number: int) -> pa.Array:
        item, values = self._inputs[number], self._values_of(number)
        if item.loose or not self._settings.per_folder:
            return values
        return rooted(values, None, _folder(f"{item.origin}/"))

    def _cut(self) -> Iterator[pa.RecordBatch]:
        """Yield the slice of each input."""
        claimed: dict[tuple[str, str], NDArray[np.bool_]] = {}
        if self._settings.unmatched == "rest":
            for number, rows in self._rows.items():
                place = _place(self._inputs[number])
                claimed[place] = claimed.get(place, rows >= 0) | (rows >= 0)
        taken = self._taken()
        for number, item in enumerate(self._inputs):
            if number in self._rows:
                has_row = matched = self._rows[number] >= 0
            else:
                has_row = matched = np.zeros(len(self._values_of(number)), bool)
                if self._settings.unmatched in ("keep", "rest"):
                    matched = ~claimed.get(_place(item), matched)
            found = next(taken) if self._carried and has_row.any() else None
            batch = pa.record_batch({f"{MATCHED}{self._joining.number}": matched})
            for at, carried in enumerate(self._carried.values()):
                field, values = carried.by_position(found, f"c{at}", has_row)
                batch = batch.add_column(at, field, values)
            yield batch

    def _taken(self) -> Iterator[pa.RecordBatch]:
        """Yield the table rows of each input that has any, in the order of their samples."""

        def matches() -> Iterator[pa.RecordBatch]:
            for number, rows in self._rows.items():
                own = np.flatnonzero(rows >= 0)
                yield pa.record_batch(
                    {"input": np.full(len(own), number), "position": own, "row": rows[own]}
                )

        rows, firsts = np.concatenate(self._repeats, axis=1)
        batches = self._database.stream(
            TAKEN.format(columns=", ".join(f"c{place}" for place in range(len(self._carried)))),
            ROWS_AT_ONCE,
            matches=in_bulk(matches()),
            again=in_bulk(matches()),
            repeats=[pa.record_batch({"row": rows, "first": firsts})],
        )
        pieces = (
            (number, batch.slice(own[0], len(own)))
            for batch in batches
            for number, own in groups(batch["input"].to_numpy())
        )
        try:
            for _, own in groupby(pieces, lambda piece: piece[0]):
                yield pa.concat_batches([batch for _, batch in own])
        except (OSError, pa.ArrowInvalid) as error:
            if not TOO_LONG.search(str(error)):
                raise
            raise BuildError(
                f"{self._joining.setting}: a column gives 2 GiB or more to one input, or to "
                f"{ROWS_AT_ONCE:,} samples in a row. Keep such values in files, and name those "
                "under `source.load`."
            ) from None

    def _saved(self, slices: Iterator[pa.RecordBatch]) -> pa.ipc.RecordBatchFileReader:
        """Keep the slices in a file that has no name, and so goes with this object."""
        file, first = tempfile.TemporaryFile(dir=self._database.scratch), next(slices)  # noqa: SIM115
        with pa.ipc.new_file(file, first.schema) as writer:
            for batch in chain([first], slices):
                writer.write_batch(batch)
        return pa.ipc.open_file(file)


class _Carried(NamedTuple):
    """A column that goes from the table to the samples."""

    field: pa.Field
    listed: bool
    """Whether a sample gets the values of all its rows."""

    def by_position(
        self, found: pa.RecordBatch | None, name: str, has_row: NDArray[np.bool_]
    ) -> tuple[pa.Field, pa.Array]:
        """Spread the rows that were `found` for an input over its samples."""
        field = _list_field(self.field) if self.listed else self.field
        if found is None:
            return field, pa.nulls(len(has_row), field.type)
        items = from_carrier(found[name], self.field.type)
        lengths = np.bincount(found["position"].to_numpy(), minlength=len(has_row))
        firsts = pa.array(np.cumsum(lengths) - lengths, mask=~has_row)
        if not self.listed:
            return field, items.take(firsts)
        if not Notes.of(field).free_json:
            return field, lists_of(lengths, items, firsts)
        joined = pc.binary_join(lists_of(lengths, items.fill_null("null"), firsts), ",")
        return field, pc.binary_join_element_wise("[", joined, "]", "")


def _place(item: Input) -> tuple[str, str]:
    """What an input reads. Two copies of a shard in a mix differ by their names."""
    files = [file.origin for file in item.files]
    return digest(files, item.upstream and item.name), str(item.detail.get("inside"))


def _folder(path: str) -> str:
    return os.fsencode(os.path.dirname(path)).decode(errors="backslashreplace")


def _list_field(field: pa.Field) -> pa.Field:
    return field if Notes.of(field).free_json else columns.list_field(field)


def _classes(joining: Joining, table: pa.Schema, source: pa.Schema) -> list[str]:
    classes = columns.class_names(source.field("label")) if "label" in source.names else None
    setting, name = f"{joining.setting}.label", joining.settings.label
    if not classes:
        raise BuildError(f"{setting}: needs the classes that `{{label}}` in `from_path` finds.")
    if name not in table.names:
        raise BuildError(f"{setting}: there is no column '{name}'. {suggest(name, table.names)}")
    return classes


def _class_numbers(joining: Joining, values: pa.Array, classes: list[str]) -> pa.Array:
    names = values.cast(pa.string())
    numbers = pc.index_in(names, pa.array(classes)).cast(pa.int64())
    unknown = names.filter(pc.and_(numbers.is_null(), pc.not_equal(names, ""))).drop_null()
    if len(unknown):
        raise BuildError(
            f"{joining.setting}.label: '{unknown[0]}' is none of the classes, such as "
            f"'{classes[0]}'. List them all under `source.classes`."
        )
    return numbers


def slice_digest(rows: pa.RecordBatch) -> str:
    hashes = (hash_column(column).tobytes() for column in rows.columns)
    return hashlib.sha256(b"".join(hashes)).hexdigest()
