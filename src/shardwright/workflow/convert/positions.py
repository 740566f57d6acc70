"""Reads a few columns of an input before it is converted, to join tables and to `load` files."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples import fields
from shardwright.core.samples.columns import POSITION, empty_batch, with_bookkeeping
from shardwright.core.source import Source
from shardwright.storage.inputs.input import Input


def by_position(
    source: Source[Any], item: Input, schema: pa.Schema, names: Sequence[str], least: int = 0
) -> pa.Table:
    """Read columns or nested fields, so that row N belongs to the sample at position N.

    It is null for a sample that cannot be read. There are at least `least` rows.
    """
    roots = fields.all_possible_columns(names)
    schema = pa.schema(field for field in schema if field.name in roots)
    batches = chain([empty_batch(with_bookkeeping(schema))], source.read(item, schema, Ledger()))
    found = (fields.with_fields(batch, names).select([*names, POSITION]) for batch in batches)
    table = pa.Table.from_batches(found)
    positions = table[POSITION].to_numpy()
    rows = np.full(max(least, positions.max(initial=-1) + 1), -1)
    rows[positions] = np.arange(len(table))
    return table.select(names).take(pa.array(rows, mask=rows < 0))
