"""What the outputs that `datasets` loads have in common: rows in the layout of its features."""

import pyarrow as pa

from shardwright.base.errors import BuildError
from shardwright.config import Dataset
from shardwright.outputs.base import Encoded, Output, S
from shardwright.outputs.huggingface import features
from shardwright.records.columns import KEY, user_fields
from shardwright.records.ledger import Ledger
from shardwright.records.sizes import row_bytes


class FeatureRows(Output[S]):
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
