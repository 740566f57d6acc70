"""The step `tensors`."""

import math
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.step import Tensor
from shardwright.core.ledger import Ledger
from shardwright.core.samples import arrays, columns
from shardwright.core.samples.casting import exact_cast, misfits
from shardwright.core.step import Step
from shardwright.steps.columns.settings import Tensors
from shardwright.util.errors import BuildError
from shardwright.util.words import plural

Shapes = NDArray[np.int64]
"""The shape of each row's array."""


class TensorsStep(Step[Tensors]):
    def reads(self) -> list[str]:
        return list(self.settings.columns)

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        for name, tensor in self.settings.columns.items():
            batch, column = _to_tensors(batch, name, tensor, ledger)
            batch = columns.replace_column(batch, self._fields[name], column)
        return batch

    @cached_property
    def _fields(self) -> dict[str, pa.Field]:
        return {
            name: columns.tensor_field(name, pa.type_for_alias(tensor.dtype), tensor.shape)
            for name, tensor in self.settings.columns.items()
        }


def _to_tensors(
    batch: pa.RecordBatch, name: str, tensor: Tensor, ledger: Ledger
) -> tuple[pa.RecordBatch, pa.Array]:
    """Reject the cells of raw bytes or lists that do not fit, and give the rest as arrays too."""
    source = columns.field_of(batch.schema, name)
    batch = ledger.reject_nulls(batch, name)
    if source.type in (pa.binary(), pa.null()):
        batch, values, shapes = _from_bytes(batch, name, tensor, ledger)
    elif columns.is_list(source.type):
        batch, values, shapes = _from_lists(batch, name, tensor, ledger)
    else:
        raise BuildError(f"'{name}' is {columns.describe(source)}, not raw bytes or a list.")
    return batch, arrays.from_flat(values, tensor.shape, shapes)


def _from_bytes(
    batch: pa.RecordBatch, name: str, tensor: Tensor, ledger: Ledger
) -> tuple[pa.RecordBatch, pa.Array, Shapes]:
    dtype = np.dtype(tensor.dtype)
    lengths = pc.binary_length(batch[name].cast(pa.binary())).to_numpy()
    shapes, unfit, takes = _unflatten(name, lengths, tensor, dtype.itemsize)
    reasons = {
        row: f"wrong length of '{name}': {plural(lengths[row], 'byte')}, "
        f"but {tensor.dtype}{tensor.shape} takes {takes}"
        for row in np.flatnonzero(unfit).tolist()
    }
    batch = ledger.drop_rows(batch, reasons, "rejected")
    # Every cell has the right size now, so the column's buffer already is the array.
    return batch, pa.array(np.frombuffer(columns.joined_bytes(batch[name]), dtype)), shapes[~unfit]


def _unflatten(
    name: str, lengths: NDArray[np.int32], tensor: Tensor, item_size: int = 1
) -> tuple[Shapes, NDArray[np.bool_], str]:
    """Return the shapes of flat cells, a mask of those that fit none, and the length needed."""
    if tensor.shape.count(-1) > 1:
        raise BuildError(f"'{name}' is flat, so only one axis of its shape can be -1.")
    size = abs(math.prod(tensor.shape)) * item_size
    shapes = np.where(np.equal(tensor.shape, -1), (lengths // size)[:, None], tensor.shape)
    if -1 in tensor.shape:
        return shapes, lengths % size != 0, f"a multiple of {size}"
    return shapes, lengths != size, str(size)


def _from_lists(
    batch: pa.RecordBatch, name: str, tensor: Tensor, ledger: Ledger
) -> tuple[pa.RecordBatch, pa.Array, Shapes]:
    """Reject the lists that do not fit, and return the rest with their values and shapes.

    A flat list takes any shape of its size. A nested one must have the shape already.
    """
    depth, kind = 0, batch[name].type
    while columns.is_list(kind):
        depth, kind = depth + 1, kind.value_type
    numbers = pa.types.is_primitive(kind) and not pa.types.is_temporal(kind)
    if not numbers or depth not in (1, len(tensor.shape)):
        raise BuildError(f"'{name}' is {batch[name].type}, which cannot have shape {tensor.shape}.")
    dtype = pa.type_for_alias(tensor.dtype)
    reasons: dict[int, str] = {}
    values, rows = batch[name], np.arange(len(batch))
    shapes = np.tile(np.maximum(tensor.shape, 0), (len(batch), 1))
    for axis in range(depth):
        counts = pc.list_value_length(values)
        lengths = counts.fill_null(0).to_numpy()
        if depth == 1:
            shapes, unfit, takes = _unflatten(name, lengths, tensor)
        else:
            size = tensor.shape[axis]
            if size == -1:
                np.maximum.at(shapes[:, axis], rows, lengths)
            unfit = (lengths != shapes[rows, axis]) | columns.as_mask(counts.is_null())
            takes = "lists of one length" if size == -1 else str(size)
        for at in np.flatnonzero(unfit):
            reasons.setdefault(
                int(rows[at]),
                f"wrong length of '{name}': {plural(lengths[at], 'value')} where shape "
                f"{tensor.shape} takes {takes}",
            )
        values, rows = values.flatten(), np.repeat(rows, lengths)
    if values.null_count:
        for row in np.unique(rows[columns.as_mask(values.is_null())]).tolist():
            reasons.setdefault(row, f"null in column '{name}'")
    if next(misfits(values, dtype), None) is not None:
        edges = np.searchsorted(rows, np.arange(len(batch) + 1)).tolist()
        for row in range(len(batch)):
            cell = values[edges[row] : edges[row + 1]]
            if (bad := next(misfits(cell, dtype), None)) is not None:
                reasons.setdefault(row, f"'{name}' does not fit {tensor.dtype}: {cell[bad]}")
    batch = ledger.drop_rows(batch, reasons, "rejected")
    values = batch[name]
    for _ in range(depth):
        values = values.flatten()
    return batch, exact_cast(values, dtype), np.delete(shapes, list(reasons), axis=0)
