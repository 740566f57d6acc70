"""How an image is turned, cropped and scaled, so that its masks and boxes can be as well."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Size = tuple[int, int]
Box = tuple[float, float, float, float]

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation."""
SWAPS_AXES, FLIPS_X, FLIPS_Y = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)


@dataclass(frozen=True)
class Geometry:
    orientation: int
    shown: Size
    """The size once it is upright."""
    crop: Box
    """What is kept of that."""
    size: Size
    """What the crop is scaled to."""

    @classmethod
    def scaling(cls, orientation: int, shown: Size, size: Size) -> "Geometry":
        return cls(orientation, shown, (0, 0, *shown), size)

    @classmethod
    def covering(cls, orientation: int, shown: Size, size: Size) -> "Geometry":
        """Scale to cover `size`, and crop the middle at whole pixels of the result."""
        scale = max(size[0] / shown[0], size[1] / shown[1])
        edges = []
        for old, new in zip(shown, size, strict=True):
            scaled = math.floor(old * scale + 0.5)
            start = (scaled - new) // 2
            edges.append((start * old / scaled, (start + new) * old / scaled))
        (left, right), (top, bottom) = edges
        return cls(orientation, shown, (left, top, right, bottom), size)

    def at_size(self, shown: Size) -> "Geometry":
        """Adapt it to a larger or smaller view of the image, which then keeps its proportion."""
        if shown == self.shown:
            return self
        edges = zip(self.crop, shown * 2, self.shown * 2, strict=True)
        left, top, right, bottom = (edge * new / old for edge, new, old in edges)
        sides = zip(self.size, shown, self.shown, strict=True)
        width, height = (max(1, round(side * new / old)) for side, new, old in sides)
        return Geometry(self.orientation, shown, (left, top, right, bottom), (width, height))

    @property
    def stored(self) -> Size:
        return turned_size(self.shown, self.orientation)

    @property
    def scale(self) -> tuple[float, float]:
        left, top, right, bottom = self.crop
        return self.size[0] / (right - left), self.size[1] / (bottom - top)

    @property
    def corner(self) -> Size:
        """The crop's left and top, in pixels of the scaled image."""
        return round(self.crop[0] * self.scale[0]), round(self.crop[1] * self.scale[1])

    @property
    def is_identity(self) -> bool:
        return self.orientation not in TURNS and self.size == self.shown

    def move(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Map rows of (x, y) from the stored image to the result."""
        x, y = points.T[::-1] if self.orientation in SWAPS_AXES else points.T
        x = self.shown[0] - x if self.orientation in FLIPS_X else x
        y = self.shown[1] - y if self.orientation in FLIPS_Y else y
        return (np.stack([x, y], axis=1) - self.crop[:2]) * self.scale

    def turn(self, picture: Image.Image) -> Image.Image:
        return picture.transpose(TURNS[self.orientation]) if self.orientation in TURNS else picture

    def resample(
        self, picture: Image.Image, method: Image.Resampling, shrunk: int = 1
    ) -> Image.Image:
        """Crop and scale an upright picture, which a JPEG's draft may have `shrunk` already."""
        # A draft's size is rounded up, and a flip brings what that added to the front.
        x = picture.width - self.shown[0] / shrunk if self.orientation in FLIPS_X else 0
        y = picture.height - self.shown[1] / shrunk if self.orientation in FLIPS_Y else 0
        left, top, right, bottom = (edge / shrunk for edge in self.crop)
        return picture.resize(self.size, method, (x + left, y + top, x + right, y + bottom))


def turned_size(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation in SWAPS_AXES else size


def same_aspect(one: Size, other: Size) -> bool:
    """Whether one is the other scaled, to within a pixel."""
    return abs(one[0] * other[1] - one[1] * other[0]) < max(*one, *other)


def nearest_bucket(size: Size, buckets: Sequence[Size]) -> Size:
    """Return the bucket of the nearest aspect. Of several alike, that of the nearest area."""

    def distance(bucket: Size) -> tuple[float, float]:
        aspect = math.log(bucket[0] * size[1] / (bucket[1] * size[0]))
        return abs(aspect), abs(math.log(math.prod(bucket) / math.prod(size)))

    return min(buckets, key=distance)
