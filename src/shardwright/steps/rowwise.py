"""What the steps that work on one row at a time share."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardwright.core.ledger import Ledger, Outcome
from shardwright.core.samples.notes import Notes


class Dropped(NamedTuple):
    outcome: Outcome
    reason: str


def in_pieces(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))


def in_multiples(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """Regroup rows into batches of which all but the last are a multiple of `rows` long."""
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        waiting.append(batch)
        count = sum(map(len, waiting))
        if count >= rows:
            batch = pa.concat_batches(waiting) if len(waiting) > 1 else batch
            whole = count - count % rows
            waiting = [batch[whole:]] if whole < count else []
            yield batch[:whole]
    if waiting:
        yield pa.concat_batches(waiting)


def drop_each(
    batch: pa.RecordBatch, drops: Mapping[int, Dropped], ledger: Ledger
) -> pa.RecordBatch:
    """Return the batch without the rows in `drops`, each of which has its own outcome."""
    if not drops:
        return batch
    for outcome in sorted({drop.outcome for drop in drops.values()}):
        reasons = {row: drop.reason for row, drop in drops.items() if drop.outcome == outcome}
        ledger.drop_rows(batch, reasons, outcome)
    return batch.filter(~np.isin(np.arange(len(batch)), list(drops)))


def with_image_format(field: pa.Field, extension: str | None) -> pa.Field:
    """Mark a field as images of this format, which also renames its member in a tar."""
    if member := Notes.of(field).member:
        stem, dot, old_extension = member.rpartition(".")
        member = stem + dot + (extension or old_extension)
    return Notes(image=extension or "", member=member).field(field.name, pa.binary())
