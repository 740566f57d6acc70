"""Where samples lie unchanged in their input. An output may point there instead of copying."""

from typing import NamedTuple

SMALLEST_RANGE = 4096
"""A smaller file costs less to copy than to note."""


class ByteRange(NamedTuple):
    """Where a sample's file lies in its input, byte for byte."""

    offset: int
    length: int
    crc: int


ByteRanges = dict[int, ByteRange]
"""By position."""
