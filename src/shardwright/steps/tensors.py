"""The step `tensors`."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.base.errors import BuildError
from shardwright.config.steps.base import Tensor
from shardwright.config.steps.columns import Tensors
from shardwright.records import columns
from shardwright.records.casting import exact_cast, misfits
from shardwright.records.ledger import Ledger
from shardwright.steps.base import Step


class TensorsStep(Step[Tensors]):
    def reads(self) -> list[str]:
        return list(self.settings.columns)

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        for name, tensor in self.settings.columns.items():
            batch = to_tensors(batch, name, tensor, ledger)
        return batch


def to_tensors(batch: pa.RecordBatch, name: str, tensor: Tensor, ledger: Ledger) -> pa.RecordBatch:
    """Turn one column of raw bytes or lists into arrays, rejecting the cells that do not fit."""
    source = columns.field_of(batch.schema, name)
    target = columns.tensor_field(name, pa.type_for_alias(tensor.dtype), tensor.shape)
    batch = ledger.reject_nulls(batch, name)
    if source.type in (pa.binary(), pa.null()):
        batch, values = _from_bytes(batch, name, tensor, ledger)
    elif columns.is_list(source.type):
        batch, values = _from_lists(batch, name, tensor, ledger)
    else:
        raise BuildError(f"'{name}' is {columns.describe(source)}, not raw bytes or a list.")
    arrays = pa.FixedSizeListArray.from_arrays(values, type=target.type)
    return columns.replace_column(batch, target, arrays)


def _from_bytes(
    batch: pa.RecordBatch, name: str, tensor: Tensor, ledger: Ledger
) -> tuple[pa.RecordBatch, pa.Array]:
    dtype = np.dtype(tensor.dtype)
    size = math.prod(tensor.shape) * dtype.itemsize
    lengths = pc.binary_length(batch[name].cast(pa.binary())).to_numpy()
    reasons = {
        row: f"wrong length of '{name}': {lengths[row]} bytes, "
        f"but {tensor.dtype}{tensor.shape} takes {size}"
        for row in np.flatnonzero(lengths != size).tolist()
    }
    batch = ledger.drop_rows(batch, reasons, "rejected")
    # Every cell has the right size now, so the column's buffer already is the array.
    return batch, pa.array(np.frombuffer(columns.joined_bytes(batch[name]), dtype))


def _from_lists(
    batch: pa.RecordBatch, name: str, tensor: Tensor, ledger: Ledger
) -> tuple[pa.RecordBatch, pa.Array]:
    """A flat list takes any shape of its size. A nested one must have the shape already."""
    depth, kind = 0, batch[name].type
    while columns.is_list(kind):
        depth, kind = depth + 1, kind.value_type
    numbers = pa.types.is_primitive(kind) and not pa.types.is_temporal(kind)
    if not numbers or depth not in (1, len(tensor.shape)):
        raise BuildError(f"'{name}' is {batch[name].type}, which cannot have shape {tensor.shape}.")
    dtype = pa.type_for_alias(tensor.dtype)
    reasons: dict[int, str] = {}
    values, rows = batch[name], np.arange(len(batch))
    for expected in [math.prod(tensor.shape)] if depth == 1 else tensor.shape:
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        for at in np.flatnonzero(lengths != expected):
            reasons.setdefault(
                int(rows[at]),
                f"wrong length of '{name}': {lengths[at]} values where shape {tensor.shape} "
                f"takes {expected}",
            )
        values, rows = values.flatten(), np.repeat(rows, lengths)
    if values.null_count:
        for row in np.unique(rows[columns.as_mask(values.is_null())]).tolist():
            reasons.setdefault(row, f"null in column '{name}'")
    if next(misfits(values, dtype), None) is not None:
        edges = np.searchsorted(rows, np.arange(len(batch) + 1)).tolist()
        for row in range(len(batch)):
            cell = values[edges[row] : edges[row + 1]]
            if (unfit := next(misfits(cell, dtype), None)) is not None:
                reasons.setdefault(row, f"'{name}' does not fit {tensor.dtype}: {cell[unfit]}")
    batch = ledger.drop_rows(batch, reasons, "rejected")
    values = batch[name]
    for _ in range(depth):
        values = values.flatten()
    return batch, exact_cast(values, dtype)
