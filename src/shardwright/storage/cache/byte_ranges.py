"""Where samples lie in their input. An output may refer to them there instead of copying."""

from typing import NamedTuple

import deflate

SMALLEST_RANGE = 4096
"""A smaller file costs less to copy than to refer to."""
LARGEST_DEFLATED = 16 << 20
"""A deflated range is inflated in one piece, so its size is bounded."""


class ByteRange(NamedTuple):
    """Where a sample's file lies in its input."""

    offset: int
    length: int
    """Of the file itself, as is `crc`."""
    crc: int
    deflated_length: int = 0
    """The bytes that it takes in the input if it is deflated there, or else 0."""


ByteRanges = dict[int, ByteRange]
"""By the sample's position."""


def inflate(deflated: bytes, length: int) -> memoryview | None:
    """Inflate a raw deflate stream to `length` bytes, above 0. Returns None if that fails.

    On images, libdeflate is about twice as fast as zlib, and three times as fast as ISA-L.
    """
    try:
        data = deflate.deflate_decompress(deflated, length)
    except deflate.DeflateError:
        return None
    return memoryview(data) if len(data) == length else None
