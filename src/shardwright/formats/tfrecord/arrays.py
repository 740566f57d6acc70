"""Builds the Arrow array of a field from a decoded column."""

import math
import zlib
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.samples import columns
from shardwright.core.samples.casting import exact_cast, misfits
from shardwright.formats.tfrecord.decoder import DecodedBlock, FeatureCells
from shardwright.formats.tfrecord.layout import FeatureLayout
from shardwright.formats.tfrecord.spans import Flags, Numbers
from shardwright.formats.tfrecord.wire import BYTES, KIND_NAMES
from shardwright.util.words import plural

LARGEST_ARRAY = 1 << 30
"""Unpacking a compressed array of no fixed size stops here."""
UNLABELLED = -1


class ArrayBuilder:
    def __init__(self, field: pa.Field) -> None:
        self.field, self.layout = field, FeatureLayout.of(field)
        self._type = self.layout.item_type
        self._names = pa.array(columns.class_names(field) or [], pa.binary())
        self._unit = math.prod(size for size in self.layout.shape if size != -1)
        self._unfit: dict[int, str] = {}
        """Of the column at hand, the cells that do not fit."""

    def build(self, block: DecodedBlock) -> pa.Array:
        """Make the field's array. A row that does not fit is added to `block.rejected`."""
        column = block.columns.get((self.layout.feature, self.layout.is_list))
        if column is None:
            return pa.nulls(block.rows, self.field.type)
        self._unfit = {}
        count = len(column.rows) if column.steps is None else int(column.steps.sum())
        by_kind = [self._cells(kind, cells, count) for kind, cells in column.kinds.items()]
        cell_type = self.field.type.value_type if self.layout.is_list else self.field.type
        array = reduce(pc.coalesce, by_kind) if by_kind else pa.nulls(count, cell_type)
        if self._unfit:
            owners = column.row_of_each_cell()
            for cell, reason in sorted(self._unfit.items()):
                block.rejected.setdefault(int(owners[cell]), reason)
        if column.steps is not None:
            array = _lists(column.steps, array)
        return _spread(array, column.rows, block.rows)

    def _cells(self, kind: int, cells: FeatureCells, count: int) -> pa.Array:
        """Make an array of all the column's cells, in which those of other kinds are null."""
        name, layout = self.field.name, self.layout
        if kind not in layout.kinds:
            reason = f"wrong kind of '{name}': {KIND_NAMES[kind]}, but it is {layout.dtype}"
            self._unfit |= dict.fromkeys(cells.numbers[cells.counts > 0].tolist(), reason)
            cells = FeatureCells(cells.numbers[:0], cells.counts[:0], pa.nulls(0, self._type))
        elif layout.raw:
            cells = self._unpack(cells)
        elif layout.dtype == "label":
            cells = self._labels(kind, cells)
        else:
            cells = self._cast(cells)
        cells = self._fit(cells)
        return _spread(self._shaped(cells), cells.numbers, count)

    def _without(self, cells: FeatureCells, reasons: dict[int, str]) -> FeatureCells:
        """Drop the cells that hold the given values."""
        if not reasons:
            return cells
        owners = np.searchsorted(np.cumsum(cells.counts), list(reasons), side="right")
        for cell, reason in zip(cells.numbers[owners].tolist(), reasons.values(), strict=True):
            self._unfit.setdefault(cell, reason)
        return _only(cells, ~np.isin(np.arange(len(cells.counts)), owners))

    def _cast(self, cells: FeatureCells) -> FeatureCells:
        values, target = cells.values, self._type
        if (values.type, target) == (pa.int64(), pa.uint64()):  # TensorFlow keeps the bits
            return FeatureCells(cells.numbers, cells.counts, values.view(target))
        try:
            return FeatureCells(cells.numbers, cells.counts, exact_cast(values, target))
        except pa.ArrowInvalid:
            kind = f"'{self.field.name}' does not fit {self.layout.dtype}"
            reasons = {at: f"{kind}: {_show(values[at])}" for at in misfits(values, target)}
            cells = self._without(cells, reasons)
            return FeatureCells(cells.numbers, cells.counts, exact_cast(cells.values, target))

    def _labels(self, kind: int, cells: FeatureCells) -> FeatureCells:
        if kind == BYTES:
            labels = pc.index_in(cells.values, self._names).cast(pa.int64())
            unknown = columns.as_mask(labels.is_null())
        else:
            labels, numbers = cells.values, cells.values.to_numpy()
            unknown = (numbers < UNLABELLED) | (numbers >= len(self._names))
        reasons = {
            at: f"unknown class in '{self.field.name}': {_show(cells.values[at])} is none of the "
            f"{len(self._names)} classes, which count from 0"
            for at in np.flatnonzero(unknown).tolist()
        }
        return self._without(FeatureCells(cells.numbers, cells.counts, labels), reasons)

    def _unpack(self, cells: FeatureCells) -> FeatureCells:
        """Read each value as a raw array: the whole cell, or a whole number of its rows."""
        dtype, name = np.dtype(self.layout.dtype).newbyteorder("<"), self.field.name
        unit = self._unit * dtype.itemsize
        most = LARGEST_ARRAY if -1 in self.layout.shape else unit
        arrays: list[bytes | memoryview] = list(columns.cells(cells.values))
        reasons = {}
        for at, data in enumerate(arrays):
            if self.layout.raw == "zlib":
                try:
                    data = arrays[at] = _inflate(data, most)
                except zlib.error as error:
                    reasons[at] = f"bad zlib data in '{name}': {error}"
                    continue
            if len(data) % unit:
                reasons[at] = (
                    f"wrong length of '{name}': {plural(len(data), 'byte')} cannot make "
                    f"{self.layout.dtype}{self.layout.shape}"
                )
        if self.layout.raw == "zlib":
            cells = FeatureCells(cells.numbers, cells.counts, pa.array(arrays, pa.large_binary()))
        cells = self._without(cells, reasons)
        arrays = list(columns.cells(cells.values))
        edges = np.cumsum([0, *map(len, arrays)]) // dtype.itemsize
        counts = np.diff(edges[np.cumsum(cells.counts)], prepend=0)
        return FeatureCells(cells.numbers, counts, pa.array(np.frombuffer(b"".join(arrays), dtype)))

    def _fit(self, cells: FeatureCells) -> FeatureCells:
        """Keep the cells that have the shape. An empty one of a fixed shape is null."""
        shape, counts = self.layout.shape, cells.counts
        fits = counts % self._unit == 0 if -1 in shape else counts == self._unit
        if fits.all():
            return cells
        for at in np.flatnonzero(~fits & (counts > 0)):
            self._unfit[int(cells.numbers[at])] = (
                f"wrong length of '{self.field.name}': {plural(counts[at], 'value')} cannot "
                f"make the shape {shape}"
            )
        return _only(cells, fits)

    def _shaped(self, cells: FeatureCells) -> pa.Array:
        shape = [self._unit] if self.layout.is_tensor else self.layout.shape
        array = cells.values
        for axis in reversed(range(len(shape))):
            if shape[axis] == -1:
                array = _lists(
                    np.repeat(cells.counts // self._unit, math.prod(shape[:axis])), array
                )
            else:
                array = pa.FixedSizeListArray.from_arrays(array, shape[axis])
        return array


def _inflate(data: bytes | memoryview, most: int) -> bytes:
    stream = zlib.decompressobj()
    array = stream.decompress(data, most + 1)
    if len(array) > most:
        raise zlib.error(f"it unpacks to more than {most:,} bytes")
    if not stream.eof or stream.unused_data:
        raise zlib.error("it does not end where the value does")
    return array


def _show(value: pa.Scalar) -> str:
    return repr(value.as_py())[:60]


def _only(cells: FeatureCells, keep: Flags) -> FeatureCells:
    dropped = cells.counts[~keep].any()
    values = cells.values.filter(np.repeat(keep, cells.counts)) if dropped else cells.values
    return FeatureCells(cells.numbers[keep], cells.counts[keep], values)


def _lists(lengths: Numbers, values: pa.Array) -> pa.Array:
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    return pa.ListArray.from_arrays(pa.array(offsets), values)


def _spread(values: pa.Array, places: Numbers, length: int) -> pa.Array:
    """Make an array that has the values at the ascending `places`, and nulls elsewhere."""
    if len(places) == length:
        return values
    sources = np.full(length, -1)
    sources[places] = np.arange(len(places))
    return values.take(pa.array(sources, mask=sources < 0))
