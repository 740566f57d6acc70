"""Keeps the account of one input: how many samples were read, and which were dropped and why."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.core.examples import MAX_KINDS, PER_KIND, Example, Examples
from shardwright.core.samples.columns import KEY, POSITION, as_mask

Outcome = Literal["rejected", "filtered", "duplicate", "held_back"]

DROPS = pa.schema(
    {"position": pa.int64(), "key": pa.string(), "outcome": pa.string(), "reason": pa.string()}
)
PRIVATE = pa.field("private", pa.bool_())
"""Whether the detail of a drop's reason may quote the sample."""
RECORDED = DROPS.append(PRIVATE)


class Ledger:
    """Counts an input's samples, and records each that is dropped, so none is lost silently.

    A reason reads `kind: detail`, such as `bad image: cut short`. Summaries group by the kind,
    so it holds nothing that varies from sample to sample. Of a reason that was worded for one
    sample, only the kind is published. One that is given to `drop` is published whole, so it
    holds nothing from the data. No reason names a folder.
    """

    def __init__(self, input_name: str = "") -> None:
        self.input_name = input_name
        self.read = 0
        self.warnings: Counter[str] = Counter()
        self.examples = Examples()
        self._batches: list[pa.RecordBatch] = []
        self._singles: list[dict[str, object]] = []

    def reject_unread(self, position: int, key: str, reason: str) -> None:
        """Count a sample that is too broken to become a row as read and rejected. For sources."""
        self.read += 1
        values = position, key, "rejected", reason, True
        self._singles.append(dict(zip(RECORDED.names, values, strict=True)))
        if len(self._singles) >= 10_000:
            self._flush()

    def drop(
        self,
        batch: pa.RecordBatch,
        mask: NDArray[np.bool_] | pa.Array,
        outcome: Outcome,
        reason: str,
    ) -> pa.RecordBatch:
        """Return the batch without the rows where `mask` is true, which share one reason."""
        if isinstance(mask, pa.Array):
            mask = as_mask(mask)
        if not mask.any():
            return batch
        for row in np.flatnonzero(mask)[:PER_KIND]:
            self.examples.offer(Example(outcome, reason, batch.slice(row, 1)))
        return self._record(batch, mask, outcome, pa.repeat(reason, int(mask.sum())), private=False)

    def drop_rows(
        self, batch: pa.RecordBatch, reasons: Mapping[int, str], outcome: Outcome
    ) -> pa.RecordBatch:
        """Return the batch without the rows in `reasons`, a map from row number to reason."""
        if not reasons:
            return batch
        rows = sorted(reasons)
        mask = np.zeros(len(batch), bool)
        mask[rows] = True
        seen: Counter[str] = Counter()
        for row in rows:
            kind = reasons[row].partition(": ")[0]
            seen[kind] += 1
            if seen[kind] <= PER_KIND and (seen[kind] > 1 or len(seen) <= MAX_KINDS):
                self.examples.offer(Example(outcome, reasons[row], batch.slice(row, 1)))
        return self._record(
            batch, mask, outcome, pa.array([reasons[row] for row in rows]), private=True
        )

    def reject_nulls(self, batch: pa.RecordBatch, column: str) -> pa.RecordBatch:
        """Return the batch without the rows in which `column` is null."""
        if not batch[column].null_count:
            return batch
        nulls = as_mask(batch[column].is_null())
        return self.drop(batch, nulls, "rejected", f"null in column '{column}'")

    def warn(self, message: str, count: int = 1) -> None:
        """Add `count` to a warning of the summary.

        `words.counted` fills in the dataset's total: `{n} <image has|images have> no row.`
        """
        if count:
            self.warnings[message] += count

    def absorb(self, other: "Ledger") -> None:
        """Add the account of some of this input's rows, which was kept apart."""
        self.read += other.read
        self.warnings += other.warnings
        self._batches += other._batches
        self._singles += other._singles
        for example in other.examples:
            self.examples.offer(example)

    def drops(self) -> pa.Table:
        self._flush()
        return pa.Table.from_batches(self._batches, RECORDED)

    def _record(
        self,
        batch: pa.RecordBatch,
        mask: NDArray[np.bool_],
        outcome: Outcome,
        reasons: pa.Array,
        private: bool,
    ) -> pa.RecordBatch:
        gone = batch.select([POSITION, KEY]).filter(mask)
        arrays = [
            *gone.columns,
            pa.repeat(outcome, len(gone)),
            reasons,
            pa.repeat(private, len(gone)),
        ]
        self._batches.append(pa.RecordBatch.from_arrays(arrays, schema=RECORDED))
        return batch.filter(~mask)

    def _flush(self) -> None:
        if self._singles:
            self._batches.append(pa.RecordBatch.from_pylist(self._singles, RECORDED))
            self._singles = []
