"""The step `min_words`."""

import numpy as np
import pyarrow as pa

from shardwright.base.errors import BuildError
from shardwright.config.steps.columns import MinWords
from shardwright.records.columns import describe, field_of
from shardwright.records.ledger import Ledger
from shardwright.steps.base import Step


class MinWordsStep(Step[MinWords]):
    def reads(self) -> list[str]:
        return [self.settings.column]

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        name, count = self.settings.column, self.settings.count
        field = field_of(batch.schema, name)
        if field.type not in (pa.string(), pa.null()):
            raise BuildError(f"'{name}' is {describe(field)}. `cast` it to string first.")
        batch = ledger.reject_nulls(batch, name)
        words = np.array([len(text.split(None, count)) for text in batch[name].to_pylist()], int)
        reason = f"min_words: '{name}' has fewer than {count} words"
        return ledger.drop(batch, words < count, "filtered", reason)
