"""The columns that a source's samples get from elsewhere: a side table, and the files of `load`."""

import pyarrow as pa

from shardwright.formats.table.in_archives import unpack_tables
from shardwright.formats.table.settings import Table
from shardwright.index.join.slices import LABEL, MATCHED, SlicedTable
from shardwright.storage.cache.entries import Cache
from shardwright.storage.inputs.listing import Listing
from shardwright.workflow.convert.input_schemas import InputSchemas
from shardwright.workflow.convert.links import Links
from shardwright.workflow.convert.pipeline import Pipeline


class ExtraColumns:
    def __init__(
        self, pipeline: Pipeline, listing: Listing, known: InputSchemas, cache: Cache
    ) -> None:
        """Unify the source's schemas, match the table to the inputs, and find the files to load."""
        dataset = pipeline.dataset
        self._inputs, self._loaded = listing.inputs, dataset.source.templates
        self._links, self._wanted = Links(pipeline, cache), pipeline.wanted()
        # A template may name a column that is not wanted itself.
        needed = self._wanted | self._links.asks_for if self._wanted else self._wanted
        source = pipeline.source.unify_schemas(known.types(), needed)

        tables, unpacked = unpack_tables(listing.tables, cache)
        self._table = None
        if isinstance(dataset.table, Table):
            members = [(item, known.members(number)) for number, item in enumerate(self._inputs)]
            self._table = SlicedTable(
                dataset.table, tables, members, needed, source, dataset.source.noun
            )
        joined = self._table.schema if self._table else pa.schema([])
        self._find_links(pa.schema([*source, *joined]), known)

        self.source_schema = pa.schema(f for f in source if f.name not in self._loaded)
        """The source's columns, but for those that a loaded file replaces."""
        from_table = [field for field in joined if field.name not in self._loaded]
        self.schema = pa.schema([*from_table, *self._links.fields()])
        self.warnings = self._table.warnings if self._table else []
        self.entries = [*unpacked, *self._links.entries.values()]
        """The cache entries that it draws on."""

    def slice(self, number: int) -> pa.RecordBatch | None:
        """What the table adds to an input, and the files that `load` names for it, by position."""
        links = self._links.of(self._inputs[number])
        if self._table is None:
            return pa.record_batch(links) if links else None
        rows = self._table.slice(number)
        rows = rows.select([name for name in rows.schema.names if self._is_needed(name)])
        for name, column in links.items():
            rows = rows.append_column(name, column)
        return rows

    def _is_needed(self, column: str) -> bool:
        if column in (MATCHED, LABEL):
            return True
        return column not in self._loaded and (self._wanted is None or column in self._wanted)

    def _find_links(self, offered: pa.Schema, known: InputSchemas) -> None:
        self._links.check(offered)
        if not self._links.asks_for:
            return
        for number, item in enumerate(self._inputs):
            if known.is_skipped(number):
                continue
            names = known.members(number).to_pylist()
            if item.loose:
                names = [file.name for file in item.files[: len(names)]]
            rows = self._table.slice(number) if self._table else None
            self._links.find(item, known.entries[number], names, rows)
