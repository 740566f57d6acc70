"""Reads the TIFF files that Pillow does not, such as RGB in floats, or says why it cannot."""

import io
import logging
import math
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

PLAIN_COMPRESSIONS = ("NONE", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA")
"""tifffile decodes others only if imagecodecs is installed, on which no result may depend."""
BANDS = {"MINISWHITE": (1,), "MINISBLACK": (1, 2), "RGB": (3, 4)}

logging.getLogger("tifffile").setLevel(logging.CRITICAL)


class Unsupported(Exception):
    """The file is valid. The message says what it holds."""


def read_tiff(data: bytes | memoryview, most_values: int) -> tuple[NDArray[Any], int]:
    """Return the first page's values, with the bands last, and its EXIF orientation."""
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        bands, bits = page.samplesperpixel, page.bitspersample
        colours = tifffile.PHOTOMETRIC(page.photometric).name
        compression = tifffile.COMPRESSION(page.compression).name
        if bands not in BANDS.get(colours, range(5)):
            raise Unsupported(f"it has {bands} bands, which are not grey or RGB")
        is_plain = compression in PLAIN_COMPRESSIONS and page.predictor in (1, 2)
        if page.dtype is None or page.dtype.kind == "c" or bits % 8 or bits == 24:
            raise Unsupported(f"its values have {bits} bits, of a kind that cannot be shown")
        if colours not in BANDS or not is_plain or page.imagedepth > 1:
            raise Unsupported(f"it is {colours} of {page.dtype}, compressed as {compression}")
        if page.size > most_values:
            raise Unsupported(f"it has over {most_values:,} values of {page.dtype}")
        ends = list(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
        if not page.size or len(ends) < math.prod(page.chunked) or max(ends) > len(data):
            raise ValueError("strips are missing")  # tifffile would fill them with zeros
        values = page.asarray(maxworkers=1)
        if page.axes.startswith("S"):
            values = np.moveaxis(values, 0, -1)
        return values, int(page.tags.valueof("Orientation", 1))
