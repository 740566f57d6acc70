"""The step `explode`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.arrays import offsets
from shardwright.core.samples.columns import BATCH_BYTES, KEY
from shardwright.core.samples.families import member_keys
from shardwright.core.samples.free_json import json_text, json_values
from shardwright.core.samples.images import reject_broken
from shardwright.core.samples.notes import Notes
from shardwright.core.step import Step
from shardwright.steps.columns.settings import Explode
from shardwright.util.errors import BuildError


class ExplodeStep(Step[Explode]):
    def reads(self) -> list[str]:
        return self.settings.columns

    def output_schema(self, schema: pa.Schema, sample: object) -> pa.Schema:
        for name in self.settings.columns:
            field = _item_field(columns.field_of(schema, name))
            schema = schema.set(schema.get_field_index(name), field)
        return schema

    def run(self, batches: Iterator[pa.RecordBatch], ledger: Ledger) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for pieces in self._pieces(self._divisible(batch, ledger), ledger):
                for name in self.settings.columns:
                    if columns.is_image(self.schema.field(name)):
                        pieces = reject_broken(pieces, name, ledger)
                yield pieces

    def _divisible(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        """Drop the rows that have no item, or whose lists differ in length."""
        for name in self.settings.columns:
            batch = _as_lists(batch, name, ledger)
        first, *others = self.settings.columns
        for name in others:
            reason = f"'{first}' and '{name}' differ in length"
            differ = _lengths(batch, name) != _lengths(batch, first)
            batch = ledger.drop(batch, differ, "rejected", reason)
        return ledger.drop(batch, _lengths(batch, first) == 0, "filtered", f"no item in '{first}'")

    def _pieces(self, batch: pa.RecordBatch, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        """Yield the pieces in batches of the usual size, as each copies the other columns."""
        if not len(batch):
            return
        names = self.settings.columns
        lengths = _lengths(batch, names[0])
        rows = np.repeat(np.arange(len(batch)), lengths)
        numbers = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
        ledger.read += len(rows) - len(batch)
        items = {name: _items(batch[name], self.schema.field(name)) for name in names}
        others = batch.drop_columns(names)
        size = max(1, BATCH_BYTES * len(batch) // others.nbytes)
        for start in range(0, len(rows), size):
            span = slice(start, start + size)
            copies = others.take(rows[span])
            made = {name: column[span] for name, column in items.items()}
            made[KEY] = member_keys(copies[KEY], "piece", numbers[span])
            arrays = [made[name] if name in made else copies[name] for name in self.schema.names]
            yield pa.record_batch(arrays, schema=self.schema)


def _as_lists(batch: pa.RecordBatch, name: str, ledger: Ledger) -> pa.RecordBatch:
    """Turn a column of free-form JSON into lists of its items' texts."""
    if not Notes.of(batch.schema.field(name)).free_json:
        return batch
    cells = json_values(batch[name])
    lists = [cell if isinstance(cell, list) else [] for cell in cells]
    column = pa.ListArray.from_arrays(offsets(list(map(len, lists))), json_text(chain(*lists)))
    batch = columns.replace_column(batch, pa.field(name, column.type), column)
    others = np.array([not isinstance(cell, list | None) for cell in cells], bool)
    return ledger.drop(batch, others, "rejected", f"'{name}' is not a list")


def _item_field(field: pa.Field) -> pa.Field:
    if Notes.of(field).free_json:
        return field
    if not columns.is_list(field.type) or Notes.of(field).shape == []:
        raise BuildError(f"'{field.name}' is {columns.describe(field)}, not a list.")
    notes, item = replace(Notes.of(field), feature=None, member=None), field.type.value_type
    if notes.shape and len(notes.shape) > 1:
        return columns.tensor_field(field.name, columns.item_type(item), notes.shape[1:])
    if notes.images and not columns.is_list(item):
        return columns.image_field(field.name)
    return replace(notes, shape=None).field(field.name, item)


def _lengths(batch: pa.RecordBatch, name: str) -> np.ndarray:
    """Count each row's items. An array's are those along its first axis."""
    lengths = pc.list_value_length(batch[name]).fill_null(0).to_numpy()
    return lengths // math.prod((columns.tensor_shape(batch.schema.field(name)) or [])[1:])


def _items(lists: pa.Array, item: pa.Field) -> pa.Array:
    items = lists.flatten()
    if columns.tensor_shape(item) is None:
        return items
    while columns.is_list(items.type):
        items = items.flatten()
    return pa.FixedSizeListArray.from_arrays(items, type=item.type)
