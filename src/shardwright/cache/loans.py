"""Bytes that a part leaves in its input, instead of holding a copy.

An archive that is smaller than a shard is only ever merged. Copying its images into a part first
would double what is written and what the cache holds, so the part notes where they lie.
"""

from typing import NamedTuple

SMALLEST_LENDER = 32 << 20
"""A smaller input is copied: that costs next to nothing, and its part then stands alone."""
SMALLEST_LOAN = 4096


class Place(NamedTuple):
    """Where a sample's file lies in its input, byte for byte."""

    offset: int
    length: int
    crc: int


Places = dict[int, Place]
"""By position."""
