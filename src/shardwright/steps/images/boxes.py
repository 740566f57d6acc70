"""Moves boxes and points with their image."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.core.samples.images import BadImage
from shardwright.steps.images.geometry import Geometry

Numbers = NDArray[np.float64]


def move(value: Any, order: str, geometry: Geometry) -> Any:
    """Move lists of numbers, at any depth. A box is clipped to the crop, and a point is not."""
    plain = order.removeprefix("relative_")
    before, after = (geometry.stored, geometry.size) if plain != order else ((1, 1), (1, 1))

    def points(rows: Numbers) -> Numbers:
        return geometry.move(rows * before) / after

    def boxes(rows: Numbers) -> Numbers:
        first, second = (
            (rows[:, [1, 0, 3, 2]] if plain == "yxyx" else rows).reshape(-1, 2, 2).swapaxes(0, 1)
        )
        if plain == "cxcywh":
            first = first - second / 2
        if plain.endswith("wh"):
            second = first + second
        corners = [
            geometry.move(one * before).clip(0, geometry.size) / after for one in (first, second)
        ]
        first, second = np.minimum(*corners), np.maximum(*corners)
        if plain.endswith("wh"):
            second = second - first
        if plain == "cxcywh":
            first = first + second / 2
        moved = np.hstack([first, second])
        return moved[:, [1, 0, 3, 2]] if plain == "yxyx" else moved

    return each_list(value, 2, points) if plain == "xy" else each_list(value, 4, boxes)


def each_list(value: Any, width: int, change: Callable[[Numbers], Numbers]) -> Any:
    """Change each innermost list, as rows of `width` numbers."""
    if value is None or value == []:
        return value
    if isinstance(value, list) and all(item is None or isinstance(item, list) for item in value):
        return [each_list(item, width, change) for item in value]
    is_numbers = isinstance(value, list) and all(isinstance(item, int | float) for item in value)
    if not is_numbers or len(value) % width:
        raise BadImage(f"bad boxes: {str(value)[:60]} is not {width} numbers, or a multiple")
    return change(np.array(value, np.float64).reshape(-1, width)).ravel().tolist()
