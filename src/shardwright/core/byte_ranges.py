"""Where samples lie in their input. An output may refer to them there instead of copying."""

from collections.abc import Mapping, Sequence
from itertools import repeat

import deflate
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.core.sink import Bytes

SMALLEST_RANGE = 4096
"""A smaller file costs less to copy than to refer to."""
LARGEST_DEFLATED = 16 << 20
"""A deflated range is inflated in one piece, so its size is bounded."""


ByteRange = tuple[int, int, int, int]
"""Where a sample's file lies in its input: the fields of `RANGE`."""
RANGE = np.dtype([("offset", "<i8"), ("size", "<i8"), ("crc", "<u4"), ("deflated_length", "<i4")])
"""`size` and `crc` are of the file itself. `deflated_length` is 0 unless it is deflated there."""
NO_RANGE = 0, -1, 0, 0


class ByteRanges(dict[int, ByteRange]):
    """By the sample's position."""

    _last_read: tuple[pa.Buffer | None, Mapping[int, int]] = None, {}

    def note_read(self, buffer: pa.Buffer, starts: Mapping[int, int]) -> None:
        """Say where in `buffer` the files of the latest batch start. It is held until the next."""
        self._last_read = buffer, starts

    def look_up(self, positions: Sequence[int]) -> tuple[NDArray[np.void], NDArray[np.int64]]:
        """Each sample's range, and the address in memory that it was read to, if it is still there.

        A file at that address is unchanged, whatever steps it has passed.
        """
        buffer, starts = self._last_read
        ranges = np.fromiter(map(self.get, positions, repeat(NO_RANGE)), RANGE)
        places = np.fromiter(map(starts.get, positions, repeat(-1)), np.int64)
        return ranges, np.where(places < 0, -1, places + (buffer.address if buffer else 0))


def inflate(deflated: Bytes, length: int) -> Bytes:
    """Inflate a raw deflate stream to `length` bytes, above 0. Gives nothing if that fails.

    On images, libdeflate is a fifth faster than zlib, and half as fast again as ISA-L.
    """
    try:
        data = deflate.deflate_decompress(deflated, length)
    except deflate.DeflateError:
        return b""
    return data if len(data) == length else b""
