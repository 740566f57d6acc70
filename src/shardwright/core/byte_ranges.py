"""Where samples lie in their input. An output may refer to them there instead of copying."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import deflate
import pyarrow as pa

from shardwright.core.sink import Bytes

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


class ByteRanges(dict[int, ByteRange]):
    """By the sample's position."""

    _last_read: tuple[pa.Buffer | None, Mapping[int, int]] = None, {}

    def note_read(self, buffer: pa.Buffer, starts: Mapping[int, int]) -> None:
        """Say where in `buffer` the files of the latest batch start. It is held until the next."""
        self._last_read = buffer, starts

    def unchanged(self, positions: Iterable[int], files: Iterable[Bytes]) -> list[bool]:
        """Whether each file, which has the length of its range, still has its bytes too.

        A step may have changed them, unless they lie in the very memory that they were read into.
        """
        buffer, starts = self._last_read
        base = buffer.address if buffer else 0
        return [
            pa.py_buffer(file).address - base == starts.get(at)
            or deflate.crc32(file) == self[at].crc
            for at, file in zip(positions, files, strict=True)
        ]


def inflate(deflated: Bytes, length: int) -> memoryview | None:
    """Inflate a raw deflate stream to `length` bytes, above 0. Returns None if that fails.

    On images, libdeflate is about twice as fast as zlib, and three times as fast as ISA-L.
    """
    try:
        data = deflate.deflate_decompress(deflated, length)
    except deflate.DeflateError:
        return None
    return memoryview(data) if len(data) == length else None
