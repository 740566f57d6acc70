"""The step `rename`."""

from collections import Counter

import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import Wanted, field_of, user_fields
from shardwright.core.step import Step
from shardwright.steps.columns.settings import Rename
from shardwright.util.errors import BuildError


class RenameStep(Step[Rename]):
    def needs(self, wanted: Wanted) -> Wanted:
        renames = self.settings.columns
        return None if wanted is None else wanted - set(renames.values()) | set(renames)

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        renames = self.settings.columns
        own = pa.schema(user_fields(batch.schema))
        for old in renames:
            field_of(own, old)
        schema = pa.schema(
            field.with_name(renames.get(field.name, field.name)) for field in batch.schema
        )
        if twice := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise BuildError(f"two columns would be named '{twice[0]}'. Rename the other one too.")
        return pa.RecordBatch.from_arrays(batch.columns, schema=schema)
