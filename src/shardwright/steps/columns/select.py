"""The step `select`."""

import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import BOOKKEEPING, KEY, POSITION, Wanted, field_of
from shardwright.core.step import Step
from shardwright.steps.columns.settings import Select


class SelectStep(Step[Select]):
    def needs(self, wanted: Wanted) -> Wanted:
        return set(self.settings.columns)

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        chosen = [field_of(batch.schema, name).name for name in self.settings.columns]
        return batch.select([*(name for name in chosen if name not in BOOKKEEPING), KEY, POSITION])
