"""Where samples lie unchanged in their input. An output may point there instead of copying."""

from typing import NamedTuple

SMALLEST_LOAN = 4096
"""A smaller file costs less to copy than to note."""


class Place(NamedTuple):
    """Where a sample's file lies in its input, byte for byte."""

    offset: int
    length: int
    crc: int


Places = dict[int, Place]
"""By position."""
