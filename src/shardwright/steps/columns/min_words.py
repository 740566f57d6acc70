"""The step `min_words`."""

import numpy as np
import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.step import Step
from shardwright.steps.columns.cast import text_field
from shardwright.steps.columns.settings import MinWords
from shardwright.util.words import plural


class MinWordsStep(Step[MinWords]):
    def reads(self) -> list[str]:
        return [self.settings.column]

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        name, count = self.settings.column, self.settings.count
        text_field(batch.schema, name)
        batch = ledger.reject_nulls(batch, name)
        words = np.array([len(text.split(None, count)) for text in batch[name].to_pylist()], int)
        reason = f"min_words: '{name}' has fewer than {plural(count, 'word')}"
        return ledger.drop(batch, words < count, "filtered", reason)
