"""Decodes an image and brings it to the model's size, as the model's own processor would."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import imagecodecs
import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image, Resampling
from torch.nn.functional import interpolate

from shardwright.core.samples.images import LARGE_PIXELS, as_seen, open_image

Pixels = dict[str, NDArray[Any]]
"""One image as the model's keyword arguments."""

ELONGATED = 4
PNG_DEPTH = 24
"""Where a PNG file has its bits a channel."""
MAY_BE_TURNED = (b"eXIf", b"Raw profile type", b"XML:com.adobe.xmp")
MODES: dict[int, str] = {Resampling.BILINEAR: "bilinear", Resampling.BICUBIC: "bicubic"}


class Preprocessor:
    """Turns encoded images into a model's input.

    Where the processor only resizes and crops, this does the same in one pass, and keeps the
    pixels as bytes: a quarter of the size, to be normalised on the model's device.
    """

    def __init__(self, processor: Any) -> None:
        self.one_large_image: AbstractContextManager[Any] = threading.Lock()
        """Held while a large image is decoded, to bound the memory."""
        self._processor = processor
        self._size = dict(getattr(processor, "size", None) or {})
        cropped = getattr(processor, "do_center_crop", False)
        self._shape = dict(processor.crop_size) if cropped else self._size
        self._mode = MODES.get(getattr(processor, "resample", -1), "")
        self._plain = (
            processor.do_resize
            and self._size.keys() in ({"shortest_edge"}, {"height", "width"})
            and self._shape.keys() == {"height", "width"}
            and all(
                edge <= self._size.get(side, self._size.get("shortest_edge"))
                for side, edge in self._shape.items()
            )
        )

    def scale_and_shift(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return for each channel what turns a byte into the model's input."""
        processor = self._processor
        scale = np.full(3, processor.rescale_factor if processor.do_rescale else 1.0)
        if not processor.do_normalize:
            return scale, np.zeros(3)
        return scale / processor.image_std, -np.ones(3) * processor.image_mean / processor.image_std

    def decode(self, data: bytes) -> Pixels:
        """Decode and fit an image, or raise `BadImage`. It is thread-safe."""
        with open_image(data) as image:
            large = image.width * image.height > LARGE_PIXELS
            with self.one_large_image if large else nullcontext():
                sides = sorted(image.size)
                pixels = _plain_png(image, data) if self._suits_torch(image) else None
                if pixels is not None:
                    return self._fit_array(pixels, sides)
                if self._plain:  # JPEG can decode at a fraction of its size; stay at twice the goal
                    image.draft(None, (2 * max(self._size.values()),) * 2)
                return self.fit(as_seen(image), sides)

    def fit(self, image: Image, sides: Sequence[int] | None = None) -> Pixels:
        """Resize and crop. `sides` are the shorter and the longer before a draft rounded them."""
        if not self._plain:
            arrays = self._processor(images=[image], return_tensors="np")
            return {name: array[0] for name, array in arrays.items()}
        sides = sides or sorted(image.size)
        if self._suits_torch(image):
            return self._fit_array(np.array(image), sides)
        width, height = self._resized(image.size, *sides)
        shape = self._shape["width"], self._shape["height"]
        left, top = (width - shape[0]) // 2, (height - shape[1]) // 2
        # Only what the crop keeps is resized: a thin strip would otherwise grow to gigabytes.
        box = (
            left * image.width / width,
            top * image.height / height,
            (left + shape[0]) * image.width / width,
            (top + shape[1]) * image.height / height,
        )
        return {"pixel_values": np.asarray(image.resize(shape, self._processor.resample, box))}

    def _suits_torch(self, image: Image) -> bool:
        return bool(self._plain and self._mode) and max(image.size) <= ELONGATED * min(image.size)

    def _fit_array(self, pixels: NDArray[Any], sides: Sequence[int]) -> Pixels:
        """Resize and crop with torch: within a level of Pillow, and several times quicker."""
        width, height = self._resized((pixels.shape[1], pixels.shape[0]), *sides)
        batch = torch.from_numpy(pixels)[None].permute(0, 3, 1, 2)
        batch = interpolate(batch, (height, width), mode=self._mode, antialias=True)
        rows, across = self._shape["height"], self._shape["width"]
        top, left = (height - rows) // 2, (width - across) // 2
        kept = batch[0, :, top : top + rows, left : left + across]
        return {"pixel_values": kept.permute(1, 2, 0).numpy()}

    def _resized(self, size: tuple[int, int], short: int, long: int) -> tuple[int, int]:
        if edge := self._size.get("shortest_edge"):
            other = edge * long // short
            return (other, edge) if size[0] >= size[1] else (edge, other)
        return self._size["width"], self._size["height"]


def _plain_png(image: Image, data: bytes) -> NDArray[Any] | None:
    """Decode a plain RGB PNG in little over half of Pillow's time. Return None for any other."""
    is_plain = image.format == "PNG" and image.mode == "RGB" and data[PNG_DEPTH] == 8
    if not is_plain or image.has_transparency_data or any(mark in data for mark in MAY_BE_TURNED):
        return None
    try:
        return np.asarray(imagecodecs.spng_decode(data))
    except imagecodecs.SpngError:  # Pillow decides whether it is bad, and says why
        return None
