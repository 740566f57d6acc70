"""Works out all that a dataset's conversions share: schemas, side table and files to load."""

from collections.abc import Iterator

import pyarrow as pa

from shardwright.config.dataset import Dataset
from shardwright.core.database import Database
from shardwright.storage.cache.entries import Cache
from shardwright.storage.inputs.input import Input
from shardwright.storage.inputs.listing import Listing
from shardwright.util.errors import BuildError
from shardwright.workflow.convert.input_schemas import InputSchemas
from shardwright.workflow.convert.pipeline import open_pipeline
from shardwright.workflow.convert.warnings import input_warnings


class Prepared:
    def __init__(
        self,
        dataset: Dataset,
        listing: Listing,
        cache: Cache,
        database: Database,
        guess: bool = False,
    ) -> None:
        """With `guess`, inputs whose schemas are not cached are judged by a few of their heads."""
        self.pipeline = open_pipeline(dataset, cache, database.threads)
        self.inputs, source = listing.inputs, self.pipeline.source
        self.known = InputSchemas(dataset, self.inputs, cache)
        if guess:
            self.known.guess(source)
        else:
            self.known.infer(source)
        types = self.known.types()

        self.extra = None
        if dataset.source.tables or dataset.source.templates:
            from shardwright.workflow.convert.extra_columns import ExtraColumns  # slow to import

            self.extra = ExtraColumns(self.pipeline, listing, self.known, cache, database)
            own, added = self.extra.source_schema, self.extra.schema
        else:
            own, added = source.unify_schemas(types, self.pipeline.wanted()), pa.schema([])
        self.warnings = [
            *(self.extra.warnings if self.extra else ()),
            *input_warnings(dataset, self.inputs),
            *source.schema_warnings(types),
        ]
        self.entries = [*self.known.entries, *(self.extra.entries if self.extra else ())]
        """The cache entries that it draws on."""
        try:
            self.schemas = self.pipeline.resolve_schemas(own, added, self.readable)
        except BuildError as error:
            files = [types[0][0].origin, *(table.origin for table in listing.tables[:1])]
            raise BuildError(
                *error.args, f"  (The columns are those of {' and '.join(files)}.)"
            ) from None

    def slice(self, number: int) -> pa.RecordBatch | None:
        """The rows that an input gets from elsewhere, if any."""
        return self.extra.slice(number) if self.extra else None

    def readable(self) -> Iterator[tuple[Input, pa.RecordBatch | None]]:
        """The inputs that were not skipped, each with its slice."""
        for number, item in enumerate(self.inputs):
            if not self.known.is_skipped(number):
                yield item, self.slice(number)
