"""Brings images of more than 8 bits a value to the 8 bits that a screen shows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

WHITES = (255, 1023, 4095, 16383, 65535)
"""Cameras and scanners store 8, 10, 12 or 14 bits in 16, and seldom say so."""
NO_DATA = 1e30
"""Maps mark their holes with the least or largest float."""
FEWEST_LEVELS = 16


def to_8_bits(values: NDArray[Any], white: float | None = None) -> tuple[NDArray[np.uint8], bool]:
    """Return the levels, and whether their range had to be guessed. `white` is a stated one."""
    known = np.abs(values) < NO_DATA if values.dtype.kind == "f" else np.True_
    if not known.any():
        return np.zeros(values.shape, np.uint8), False
    present = values if known.all() else values[known]
    low, high = float(present.min()), float(present.max())
    black, top = (0.0, white) if white and high <= white else _range(values.dtype, low, high)
    levels = np.where(known, values, black) if not known.all() else values
    levels = (levels.astype(np.float32) - black) * np.float32(255 / (top - black))
    return np.rint(levels.clip(0, 255)).astype(np.uint8), (black, top) not in _usual(white)


def _usual(white: float | None) -> list[tuple[float, float | None]]:
    return [(0, white), (0, 1), (0, WHITES[-1])]


def _range(dtype: np.dtype[Any], low: float, high: float) -> tuple[float, float]:
    """Return the values of black and white: a usual range that holds all, or else their own."""
    whites = (1, *WHITES) if dtype.kind == "f" else WHITES
    white = next((white for white in whites if high <= white), None)
    if white is None or low < -high / FEWEST_LEVELS:
        return (low, high) if low < high else (min(low, 0), max(high, 0))
    is_measurement = dtype.kind == "f" or dtype.itemsize > 2
    if is_measurement and 0 < high - low < white * FEWEST_LEVELS / 255:
        return low, high
    return 0, white
