"""Makes samples of the rows of a typed file, and rejects those that belie their columns."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

from shardwright.core.ledger import Ledger
from shardwright.core.samples.arrays import misshapen
from shardwright.core.samples.columns import (
    as_mask,
    holds_images,
    is_list,
    list_sizes,
    replace_column,
)
from shardwright.core.samples.nested import is_file, leaves, noted, reach, recast
from shardwright.core.samples.notes import Notes
from shardwright.core.samples.schemas import conform, is_json_list, numbered_batch, with_own_keys


def typed_rows(
    batch: pa.RecordBatch,
    schema: pa.Schema,
    input_name: str,
    start: int,
    ledger: Ledger,
    key_column: str | None = None,
) -> pa.RecordBatch:
    """Fit a batch, which begins at the row `start` of its input, to the dataset's `schema`."""
    arrays = conform(batch, with_own_keys(schema, key_column))
    rows = numbered_batch(schema, arrays, input_name, np.arange(start, start + len(batch)))
    if broken := broken_cells(batch, schema):
        rows = _without_json(rows, broken)
    reasons = _linked_images(batch, schema) | broken
    ledger.read += len(reasons)  # the pipeline counts only the rows that it is given
    return ledger.drop_rows(rows, reasons, "rejected")


def broken_cells(batch: pa.RecordBatch, schema: pa.Schema) -> dict[int, str]:
    """Return the reason for each row whose JSON or tensor is broken. Arrow checks neither."""
    return _broken_tensors(batch, schema) | _broken_json(batch, schema)


def _broken_tensors(batch: pa.RecordBatch, schema: pa.Schema) -> dict[int, str]:
    reasons: dict[int, str] = {}
    for field in schema:
        shape = Notes.of(field).shape
        if shape is not None and field.name in batch.schema.names:
            cells = getattr(batch[field.name], "storage", batch[field.name])
            if is_list(cells.type):
                reasons |= misshapen(field.name, cells, list_sizes(shape))
    return reasons


def _broken_json(batch: pa.RecordBatch, schema: pa.Schema) -> dict[int, str]:
    reasons = {}
    for name in _json_texts(batch, schema):
        [(texts, rows)] = leaves(batch[name])
        for row, text in zip(rows.tolist(), recast(texts, pa.string()).to_pylist(), strict=True):
            try:
                from_json("null" if text is None else text)
            except ValueError as error:
                reasons[row] = f"broken JSON in column '{name}': {error}: {text[:60]!r}"
    return reasons


def _json_texts(batch: pa.RecordBatch, schema: pa.Schema) -> list[str]:
    """Name the `json` columns that this file holds as text, and not as lists or structs."""
    wanted = {field.name for field in schema if Notes.of(field).free_json}
    own = (field for field in batch.schema if field.name in wanted)
    return [f.name for f in own if is_json_list(f.type) or not pa.types.is_nested(f.type)]


def _without_json(batch: pa.RecordBatch, rows: Collection[int]) -> pa.RecordBatch:
    """Make the JSON of some rows null, so that the report does not try to parse it."""
    others = pa.array([None if row in rows else row for row in range(len(batch))], pa.int64())
    for field in batch.schema:
        if Notes.of(field).free_json:
            batch = replace_column(batch, field, batch[field.name].take(others))
    return batch


def _linked_images(batch: pa.RecordBatch, schema: pa.Schema) -> dict[int, str]:
    """Return the reason for rejecting each row with an image that is only a path."""
    reasons, present = {}, set(batch.schema.names)
    for field in schema:
        if field.name not in present:
            continue
        for place, inner in noted(field):
            if not holds_images(inner):
                continue
            files, rows = reach(batch[field.name], place)
            if not is_file(files.type):
                continue
            name, paths = ".".join([field.name, *place]), pc.struct_field(files, "path")
            linked = as_mask(pc.and_(pc.struct_field(files, "bytes").is_null(), paths.is_valid()))
            for row, path in zip(rows[linked].tolist(), paths.filter(linked), strict=True):
                file_name = re.split(r"[/\\]", path.as_py())[-1]
                reasons[row] = f"image not in the file: '{name}' has only a path, to '{file_name}'"
    return reasons
