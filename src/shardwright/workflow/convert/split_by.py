"""`source.split_by`: each split reads all inputs, and keeps its own samples."""

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.source import SplitBy
from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import as_mask, describe, field_of
from shardwright.core.samples.fields import as_text, with_fields
from shardwright.util.errors import BuildError


def values_of(batch: pa.RecordBatch, name: str) -> pa.Array:
    """A column's values as text. A class goes by its name."""
    batch = with_fields(batch, [name])
    field = field_of(batch.schema, name)
    if field.type not in (pa.string(), pa.bool_(), pa.null()) and not pa.types.is_integer(
        field.type
    ):
        raise BuildError(f"'{name}' is {describe(field)}, not text, integers or bool.")
    return as_text(field, batch[name]).fill_null("")


def own_split(
    batch: pa.RecordBatch, settings: SplitBy, split: str, shared: Ledger, own: Ledger
) -> pa.RecordBatch:
    """Keep the rows of one split, and filter those of none.

    The batch was counted in `shared`. What is returned is counted in `own`.
    """
    listed = pa.array([value for values in settings.values.values() for value in values])
    strays = ~as_mask(pc.is_in(values_of(batch, settings.column), listed))
    reason = f"in no split: `split_by` does not list its '{settings.column}'"
    batch = shared.drop(batch, strays, "filtered", reason)
    shared.read -= len(batch)
    batch = batch.filter(
        pc.is_in(values_of(batch, settings.column), pa.array(settings.values[split]))
    )
    own.read += len(batch)
    return batch
