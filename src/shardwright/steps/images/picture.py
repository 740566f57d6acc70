"""Re-encodes one image with a new geometry, as a photograph or as a map of labels."""

import io
import math
import re
from typing import Any

import numpy as np
from PIL import Image

from shardwright.core.samples.images import (
    DEEP,
    GUESSED,
    ORIENTATION,
    BadImage,
    Bytes,
    as_seen,
    load_pixels,
    open_image,
    sniff,
    upright,
)
from shardwright.steps.images.geometry import TURNS, Geometry, turned_size

DRAFT_MARGIN = 1.25
"""So that the last word on every pixel is the resampling filter's."""
LOSSY = ("jpg", "webp", "avif")
EXACT: dict[str, dict[str, Any]] = {
    "webp": {"lossless": True, "exact": True},
    "gif": {"optimize": False},
    "tiff": {"compression": "tiff_adobe_deflate"},
}
"""What these formats need to keep every value."""
LABEL_NAMES = re.compile(r"mask|label|seg|annot|depth|trimap", re.I)
FEW_LEVELS, FEW_COLOURS = 64, 256
LOST_FRAMES = "{n} <image|images> had several frames, and the step `images` kept only the first."
GUESSED_RANGE = (
    "{n} <image|images> of more than 8 bits did not state which value is white, so the step "
    "`images` went by the range of <its|their> values."
)


class Picture:
    """An encoded image. Only what tells its size and orientation is read at first."""

    def __init__(self, data: Bytes) -> None:
        self.data, self.image = data, open_image(data)
        self.format = sniff(data) or (self.image.format or "").lower()
        if self.format == "png":  # its EXIF data may follow the pixels
            load_pixels(self.image)
        try:
            orientation = self.image.getexif().get(ORIENTATION, 1)
            self.orientation = int(orientation) if orientation in TURNS else 1
        except Exception:  # viewers ignore broken EXIF data too
            self.orientation = 1
        is_upright = hasattr(self.image, "tag_v2")  # Pillow turns a TIFF unasked
        self.shown = turned_size(self.image.size, 1 if is_upright else self.orientation)
        self.warnings: list[str] = []
        self._shrunk = 1

    def decode(self, scale: float = 1) -> None:
        """Decode it. A JPEG that will be scaled down can be decoded at a fraction of its size."""
        width, height = self.image.size
        if scale < 1:
            least = (math.ceil(DRAFT_MARGIN * scale * side) for side in (width, height))
            if draft := self.image.draft(None, (next(least), next(least))):
                self._shrunk = round(width / draft[1][2])
        load_pixels(self.image)

    def holds_labels(self, column: str) -> bool:
        """Guess whether its values stand for something, such as classes, ids or depths.

        It takes a name such as `mask` or `depth`, a palette, more than 8 bits, few colours or flat
        areas. A JPEG or AVIF never counts.
        """
        if self.format in ("jpg", "avif"):
            return False
        if LABEL_NAMES.search(column) or self.image.mode not in ("L", "RGB", "RGBA"):
            return True
        if self.image.getcolors(FEW_LEVELS if self.image.mode == "L" else FEW_COLOURS):
            return True
        values = np.atleast_3d(np.asarray(self.image))
        return bool((values[:, 1:] == values[:, :-1]).all(axis=2).mean() > 0.9)

    def as_photo(
        self, geometry: Geometry, extension: str, quality: int, mode: str = "RGB"
    ) -> bytes:
        profile = self.image.info.get("icc_profile") if self.image.mode[:3] == "RGB" else None
        picture = as_seen(self.image) if mode == "RGB" else upright(self.image).convert(mode)
        if self.image.info.get(GUESSED):
            self.warnings.append(GUESSED_RANGE)
        picture = self._moved(picture, geometry, Image.Resampling.LANCZOS)
        picture.info = {}  # EXIF data and the like describe the old pixels
        options: dict[str, Any] = {"icc_profile": profile} if profile else {}
        if extension in LOSSY:
            options["quality"] = quality
        if extension == "avif":  # its bytes would depend on the machine's cores
            options["max_threads"] = 1
        return self._encode(picture, extension, options)

    def as_labels(self, geometry: Geometry, extension: str) -> bytes:
        if DEEP in self.image.info:
            raise BadImage(
                "unsupported image: it has colours of more than 8 bits, whose values cannot be "
                "kept. See `treat`"
            )
        picture = self._moved(upright(self.image), geometry, Image.Resampling.NEAREST)
        picture.info = {k: v for k, v in self.image.info.items() if k == "transparency"}
        if extension in ("jpg", "avif") or (extension == "webp" and picture.mode[:3] != "RGB"):
            extension = "png"
        return self._encode(picture, extension, EXACT.get(extension, {}))

    def _moved(
        self, picture: Image.Image, geometry: Geometry, method: Image.Resampling
    ) -> Image.Image:
        if self.orientation == 1:  # it has no orientation of its own, and takes the image's
            picture = geometry.turn(picture)
        return geometry.resample(picture, method, self._shrunk)

    def _encode(self, picture: Image.Image, extension: str, options: dict[str, Any]) -> bytes:
        if self.format != "jpg" and _is_animated(self.data):  # a JPEG's others are previews
            self.warnings.append(LOST_FRAMES)
        file = io.BytesIO()
        try:
            picture.save(file, Image.registered_extensions()[f".{extension}"], **options)
        except (OSError, ValueError) as error:
            size = f"{picture.width}x{picture.height}"
            raise BadImage(f"image does not fit {extension}: {size} ({error})") from None
        return file.getvalue()


def _is_animated(data: Bytes) -> bool:
    """Tell whether it has several frames. It is opened anew, as asking moves through them."""
    try:
        return bool(getattr(open_image(data), "is_animated", False))
    except Exception:  # a later frame is broken
        return True
