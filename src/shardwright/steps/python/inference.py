"""Finds the type of a column from the values that a user's function returned for it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from shardwright.core.samples import columns
from shardwright.core.samples.images import sniff
from shardwright.core.samples.notes import Notes
from shardwright.steps.python.values import fits
from shardwright.steps.rowwise import with_image_format


def guess_field(name: str, values: list[Any], given: Mapping[str, pa.Field]) -> pa.Field:
    """Infer a column's field: the given one if it holds the values, or else one that does.

    If none does, it is that of the first value, so that `first_misfit` finds one that differs.
    """
    present = [value for value in values if value is not None]
    for some in (present, present[:1]):
        for field in _candidates(name, some, given):
            if fits(field, some):
                return _with_format(field, some) if columns.is_image(field) else field
    return pa.field(name, pa.null())


def _candidates(name: str, values: list[Any], given: Mapping[str, pa.Field]) -> Iterator[pa.Field]:
    before = given.get(name)
    if before is not None and Notes.of(before).free_json and set(map(type, values)) == {str}:
        before = None  # the function made text of it
    if values and all(isinstance(v, np.ndarray) and v.dtype.kind in "biuf" for v in values):
        dtype = pa.from_numpy_dtype(values[0].dtype.newbyteorder("="))
        if before is not None and columns.item_type(before.type) == dtype:
            yield before
        sizes = [set(axis) for axis in zip(*(value.shape for value in values), strict=False)]
        shape = [max(axis) if len(axis) == 1 and 0 not in axis else -1 for axis in sizes]
        if before is not None and Notes.of(before).shape is None and fits(before, values):
            shape = [-1] * len(shape)  # it was lists, which may vary in later samples
        yield columns.tensor_field(name, dtype, shape)
        return
    if before is not None:
        yield before
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        plain = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
        yield pa.field(name, pa.array(plain).type)
    for field in given.values():  # they may have been moved from a column of maps, or of times
        yield pa.field(name, field.type)


def _with_format(field: pa.Field, images: list[Any]) -> pa.Field:
    """Update a field's image format, since the function may have re-encoded the images."""
    formats = set(map(sniff, images))
    old, new = Notes.of(field).image, formats.pop() if len(formats) == 1 else None
    return with_image_format(field, new) if old and new and new != old else field
