"""Adds an input's slice of the tables to its samples, as they are converted."""

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.source import SourceSettings
from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import (
    POSITION,
    as_mask,
    replace_column,
    user_fields,
    with_bookkeeping,
)

MATCHED, LABEL = "__matched__", "__label__"
"""Before a table's number: whether a sample has a row in it, and the class that it gives."""


def join_slice(
    batch: pa.RecordBatch, rows: pa.RecordBatch, source: SourceSettings, ledger: Ledger
) -> pa.RecordBatch:
    """Add the slice's columns to a source's batch, and drop the samples that have no row."""
    for number, table in enumerate(source.tables):
        unmatched = ~as_mask(rows[f"{MATCHED}{number}"].take(batch[POSITION]))
        column, noun = source.matched_column(table), source.noun
        setting = source.table_setting(number).removeprefix("source.")
        sample = f"equals its '{column}'" if column else "names this member"
        reason = f"no {setting} row: nothing in the column '{table.key}' {sample}"
        if table.unmatched == "reject":
            batch = ledger.drop(
                batch, unmatched, "rejected", f"{reason}; see `{setting}.unmatched`"
            )
        elif table.unmatched == "rest":
            batch = ledger.drop(
                batch, unmatched, "filtered", f"in another split: see `{setting}.files`"
            )
        elif table.unmatched == "filter":
            batch = ledger.drop(batch, unmatched, "filtered", reason)
        else:
            ledger.warn(f"{{n}} <{noun} has|{noun}s have> no {setting} row.", int(unmatched.sum()))
        if table.label and "label" in batch.schema.names:
            labels = pc.coalesce(batch["label"], rows[f"{LABEL}{number}"].take(batch[POSITION]))
            batch = replace_column(batch, batch.schema.field("label"), labels)
    own = [name for name in rows.schema.names if not name.startswith((MATCHED, LABEL, "__load_"))]
    extra = rows.select(own).take(batch[POSITION])
    schema = with_bookkeeping([*user_fields(batch.schema), *extra.schema])
    joined = set(own)
    arrays = [(extra if name in joined else batch)[name] for name in schema.names]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
