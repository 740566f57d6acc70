"""Builds the indexes of DALI and Energon from a tar's bytes as they are written."""

from array import array

import numpy as np

from shardwright.formats.webdataset.ustar import BLOCK, NAME_AND_SIZE


class Offsets:
    def __init__(self) -> None:
        self._lines = bytearray()
        """DALI's index has a line for each sample, which lists its members."""
        self._key: bytes | None = None
        self._starts = array("Q")
        self._seen = self._next_header = 0

    def update(self, piece: memoryview) -> None:
        """Take in the tar's next bytes, which are whole tar blocks."""
        assert len(piece) % BLOCK == 0
        start, at = self._seen, self._next_header
        self._seen += len(piece)
        while at < self._seen:
            name, digits = NAME_AND_SIZE.unpack_from(piece, at - start)
            name = name.partition(b"\0")[0]
            if not name:  # the trailer
                self._seen = at
                break
            key, _, extension = name.partition(b".")
            separator = b" "
            if key != self._key:
                self._key, separator = key, b"\n"
                self._starts.append(at)
            size = int(digits, 8)
            self._lines += b"%b%b %d %d %b" % (separator, extension, at + BLOCK, size, name)
            at += BLOCK + size + -size % BLOCK
        self._next_header = at

    def dali(self) -> bytes:
        return b"v1.2 %d%b\n" % (len(self._starts), bytes(self._lines))

    def energon(self) -> bytes:
        """The offset of each sample's first header, and then the end of the last one's data."""
        return np.array([*self._starts, self._next_header], "<u8").tobytes()
