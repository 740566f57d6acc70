"""Puts a sample's values into a few words or a small picture, for people to look at."""

import base64
import io
import json
from typing import TYPE_CHECKING, Any

import numpy as np

from shardwright.core.samples.images import BadImage, as_seen, open_image, sniff
from shardwright.util.magic import media_format
from shardwright.util.media import medium_of
from shardwright.util.words import size_text

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST = 300
ITEMS_SHOWN = 8
MOST_PIXELS = 16_800_000
"""4096 by 4096 takes up to 200 MB to show. A JPEG is decoded at a fraction of its size."""
MASK_CLASSES = 40
"""A grey image with no brighter pixel is taken for a mask, and brightened: it would look black."""


def is_picture(value: Any) -> bool:
    return isinstance(value, bytes) and sniff(value) is not None


def thumbnail(data: bytes, side: int) -> str | None:
    """Shrink an image to a `data:` URL. Return None if it is broken, or takes too much memory."""
    try:
        image = open_image(data)
        image.draft("RGB", (side, side))
        if image.width * image.height > MOST_PIXELS:
            return None
        is_grey, seen = image.mode == "L", as_seen(image)
    except BadImage:
        return None
    brightest = int(np.asarray(seen).max()) if is_grey else 0
    if 0 < brightest <= MASK_CLASSES:
        seen = seen.point(lambda level: level * 255 // brightest)
    return as_url(seen, side)


def as_url(image: "Image", side: int) -> str:
    image.thumbnail((side, side))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=80, comment=b"")
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def brief(value: Any) -> str:
    """Describe a value briefly, and anything large by its type and size. Nothing is unpickled."""
    text = value if isinstance(value, str) else _as_text(value)
    return text if len(text) <= LONGEST else text[: LONGEST - 1] + "…"


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return _bytes(value)
    if isinstance(value, list | tuple):
        shown = ", ".join(map(_as_text, value[:ITEMS_SHOWN]))
        return f"[{shown}]" if len(value) <= ITEMS_SHOWN else f"[{shown}, … {len(value):,} in all]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_as_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, str | bool | None):
        return json.dumps(value, ensure_ascii=False)
    return str(value)


def _bytes(data: bytes) -> str:
    size = size_text(len(data))
    try:
        if kind := sniff(data):
            image = open_image(data)
            return f"{kind} image, {image.width}×{image.height}, {size}"
    except BadImage:
        pass  # text can start like an image
    kind = media_format(data[:64]) or ""
    medium = medium_of(kind)
    if medium and b"\0" in data[:256]:
        return f"{kind} {medium}, {size}"
    try:
        if data.startswith(b"\x93NUMPY\x01"):
            from numpy.lib.format import read_array_header_1_0

            shape, _, dtype = read_array_header_1_0(io.BytesIO(data[8:]))
            return f"{dtype}{list(shape)}"
        text = data.decode()
    except ValueError:
        return f"{size} of bytes"
    return text if "\0" not in text else f"{size} of bytes"
