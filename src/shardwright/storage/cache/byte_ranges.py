"""Where samples lie in their input. An output may refer to them there instead of copying."""

import zlib
from typing import NamedTuple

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


def inflate(deflated: bytes, length: int) -> bytes | None:
    """Inflate a raw deflate stream to `length` bytes, above 0. Returns None if that fails."""
    try:
        data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(deflated, length)
    except zlib.error:
        return None
    return data if len(data) == length else None
