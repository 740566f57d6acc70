"""What the outputs that `datasets` loads have in common: rows in the layout of its features."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from shardwright.config.dataset import Dataset
from shardwright.core import gather
from shardwright.core.ledger import Ledger
from shardwright.core.output import Encoded, Output, S
from shardwright.core.recipes import Recipe
from shardwright.core.samples.columns import KEY, user_fields
from shardwright.core.samples.sizes import row_bytes
from shardwright.formats.huggingface import features, stream
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.util.errors import BuildError


class FeatureRows(Output[S]):
    """An output whose rows are in the layout of `features`. Its parts are Arrow streams."""

    def __init__(self, dataset: Dataset, schema: pa.Schema) -> None:
        super().__init__(dataset, schema)
        self.fields = user_fields(schema)
        if not self.fields:
            raise BuildError("there is no column to store. Are the inputs empty?")
        if dataset.source.chosen_key:
            self.fields.append(schema.field(KEY))
        self.stored = features.stored_schema(self.fields)

    def encode(self, batch: pa.RecordBatch, ledger: Ledger) -> Encoded:
        arrays = [features.to_stored(field, batch[field.name]) for field in self.fields]
        stored = pa.RecordBatch.from_arrays(arrays, schema=self.stored)
        return Encoded(batch, row_bytes(stored), stored, keys_intact=KEY in stored.schema.names)

    def create_shard(self, path: Path) -> stream.BatchedFile:
        """Create the file that a merge fills."""
        return stream.create(path, self.stored)

    def merge(self, recipe: Recipe, chunks: Sequence[DataFile], path: Path) -> FileInfo:
        file = self.create_shard(path)
        for batch in gather.rows(recipe, chunks, partial(stream.pick, self.stored), path.parent):
            file.append(batch, row_bytes(batch))
        return file.close()
