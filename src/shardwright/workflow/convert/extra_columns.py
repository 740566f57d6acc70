"""The columns that a source's samples get from elsewhere: side tables, and the files of `load`."""

import pyarrow as pa

from shardwright.config.curation import Criterion
from shardwright.core.database import Database
from shardwright.core.errors import about
from shardwright.core.samples import fields
from shardwright.core.samples.columns import Wanted, with_bookkeeping
from shardwright.formats.table.in_archives import unpack_tables
from shardwright.index.criteria import check_criterion
from shardwright.index.join.apply import LABEL, MATCHED
from shardwright.index.join.findings import Joining
from shardwright.index.join.slices import SlicedTable
from shardwright.storage.cache.entries import Cache
from shardwright.storage.inputs.input import Input
from shardwright.storage.inputs.listing import Listing
from shardwright.workflow.convert.input_schemas import InputSchemas
from shardwright.workflow.convert.links import Links
from shardwright.workflow.convert.pipeline import Pipeline


class ExtraColumns:
    def __init__(
        self,
        pipeline: Pipeline,
        listing: Listing,
        known: InputSchemas,
        cache: Cache,
        database: Database,
    ) -> None:
        """Unify the source's schemas, join the tables, and find the files to load."""
        self._settings, self._known, self._database = pipeline.dataset.source, known, database
        self._inputs, self._loaded = listing.inputs, self._settings.templates
        self._links, self._wanted = Links(pipeline, cache), pipeline.wanted()
        # Templates and tables may go by columns that are not wanted themselves.
        matched = map(self._settings.matched_column, self._settings.tables)
        named = fields.all_possible_columns([*self._links.asks_for, *matched])
        needed = self._wanted | named if self._wanted else self._wanted
        source = pipeline.source.unify_schemas(known.types(), needed)

        files, unpacked = unpack_tables(listing.tables, cache)
        self._tables: list[SlicedTable] = []
        self.warnings: list[str] = []
        for number in range(len(self._settings.tables)):
            self._join(number, [f for f in files if f.detail["table"] == number], source, needed)
        self._find_links(source)

        self.source_schema = pa.schema(f for f in source if f.name not in self._loaded)
        """The source's columns, but for those that a loaded file replaces."""
        from_tables = [field for field in self._joined() if field.name not in self._loaded]
        self.schema = pa.schema([*from_tables, *self._links.fields()])
        self.entries = [*unpacked, *self._links.entries.values()]
        """The cache entries that it draws on."""

    def slice(self, number: int) -> pa.RecordBatch | None:
        """What the tables add to an input, and the files that `load` names for it, by position."""
        rows, links = self._rows(number), self._links.of(self._inputs[number])
        if rows is None:
            return pa.record_batch(links) if links else None
        rows = rows.select([name for name in rows.schema.names if self._is_needed(name)])
        return _side_by_side([rows, pa.record_batch(links)]) if links else rows

    def _join(self, number: int, files: list[Input], source: pa.Schema, needed: Wanted) -> None:
        settings, setting = self._settings.tables[number], self._settings.table_setting(number)
        column = self._settings.matched_column(settings)
        taken = pa.schema([*source, *self._joined()])
        if column:
            with about(f"{setting}.match"):
                check_criterion(with_bookkeeping(taken), Criterion(column, "category"))
        from_table = fields.all_possible_columns([column]).intersection(self._joined().names)

        def values_of(input_number: int) -> pa.Array:
            rows = self._rows(input_number) if from_table else None
            if rows is None or column is None:
                return self._known.members(input_number, column)
            return fields.as_text(*fields.find(rows, column)[:2])

        joining = Joining(settings, setting, number, column, self._settings.noun)
        table = SlicedTable(joining, files, self._inputs, values_of, needed, taken, self._database)
        self._tables.append(table)
        prefix = f"{setting}: " if len(self._settings.tables) > 1 else ""
        self.warnings += [prefix + warning for warning in table.warnings]

    def _joined(self) -> pa.Schema:
        return pa.schema(field for table in self._tables for field in table.schema)

    def _rows(self, number: int) -> pa.RecordBatch | None:
        return (
            _side_by_side([table.slice(number) for table in self._tables]) if self._tables else None
        )

    def _is_needed(self, column: str) -> bool:
        if column.startswith((MATCHED, LABEL)):
            return True
        return column not in self._loaded and (self._wanted is None or column in self._wanted)

    def _find_links(self, source: pa.Schema) -> None:
        self._links.check(source, self._joined())
        if not self._links.asks_for:
            return
        for number, item in enumerate(self._inputs):
            if self._known.is_skipped(number):
                continue
            names = self._known.members(number).to_pylist()
            if item.loose:
                names = [file.name for file in item.files[: len(names)]]
            self._links.find(item, self._known.entries[number], names, self._rows(number))


def _side_by_side(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Join columns by position. A batch whose last samples were unreadable is padded with nulls."""
    length = max(map(len, batches))
    arrays = [
        pa.concat_arrays([column, pa.nulls(length - len(column), column.type)])
        if len(column) < length
        else column
        for batch in batches
        for column in batch.columns
    ]
    return pa.record_batch(arrays, schema=pa.schema(f for batch in batches for f in batch.schema))
