"""Turns the hub's `{array, sampling_rate}` into a WAV file of floats, which loses nothing."""

import struct

import numpy as np
import pyarrow as pa

from shardwright.core.samples import columns
from shardwright.core.samples.containers import BadMedia

MOST_CHANNELS = 64


def is_array(kind: pa.DataType) -> bool:
    return (
        pa.types.is_struct(kind)
        and {"array", "sampling_rate"} <= set(kind.names)
        and columns.is_list(kind.field("array").type)
        and columns.is_number(columns.item_type(kind.field("array").type))
    )


def as_wav(cell: pa.StructScalar) -> bytes | BadMedia:
    """Return the file, or what is wrong with the cell."""
    if not cell.is_valid or not cell["array"].is_valid or not len(cell["array"]):
        return BadMedia("its `array` is empty")
    rate, items = cell["sampling_rate"].as_py(), cell["array"].values
    if not isinstance(rate, int | float) or not 1 <= rate <= 1e7 or rate % 1:
        return BadMedia(f"its `sampling_rate` is {rate!r}")
    rows = len(items)
    if columns.is_list(items.type):
        if len(items.value_lengths().unique()) > 1:
            return BadMedia("the rows of its `array` differ in length")
        items = items.flatten()
    if columns.is_list(items.type) or not len(items) or items.null_count:
        return BadMedia("its `array` is not one or two axes of numbers")
    values = _floats(items.to_numpy(zero_copy_only=False)).reshape(rows, -1)
    if values.shape[1] > values.shape[0]:  # the shorter axis is that of the channels
        values = values.T
    channels, rate = values.shape[1], int(rate)
    if channels > MOST_CHANNELS:
        return BadMedia(f"its `array` would have {channels:,} channels")
    size = values.nbytes
    header = struct.pack(
        "<4sI4s4sIHHIIHH4sI",
        *(b"RIFF", 36 + size, b"WAVE"),
        *(b"fmt ", 16, 3, channels, rate, 4 * channels * rate, 4 * channels, 32),
        *(b"data", size),
    )
    return header + values.tobytes()


def _floats(values: np.ndarray) -> np.ndarray:
    """Scale integers by their type. JSON's are all 64 bits wide, so there the values decide."""
    if values.dtype.kind in "fb":
        with np.errstate(over="ignore"):
            return values.astype("<f4")
    bits = 8 * values.itemsize
    if bits > 16:
        peak = max(int(values.max()), -int(values.min()) - 1)
        bits = next((bits for bits in (16, 24, 32) if peak < 1 << bits - 1), 64)
    middle = 1 if values.dtype.kind == "u" and values.itemsize <= 2 else 0
    return (values / 2.0 ** (bits - 1) - middle).astype("<f4")
