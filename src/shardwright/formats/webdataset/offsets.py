"""Where a tar's samples lie, as DALI and Energon want to know, from its bytes as they pass."""

from array import array

import numpy as np

from shardwright.core.sink import Bytes
from shardwright.formats.webdataset import ustar


class Offsets:
    def __init__(self) -> None:
        self._lines = bytearray()
        self._key: str | None = None
        self._starts = array("Q")
        self._end = self._seen = self._next_header = 0
        self._begun = b""
        """The start of a header that the last piece ended in."""

    def update(self, piece: Bytes) -> None:
        start, self._seen = self._seen, self._seen + len(piece)
        while self._next_header < self._seen:
            at = self._next_header - start
            head = self._begun + piece[max(at, 0) : at + ustar.BLOCK]
            if len(head) < ustar.BLOCK:
                self._begun = head
                return
            self._begun = b""
            if entry := ustar.parse(head, self._next_header):
                self._add(*entry)
                self._end = self._next_header = ustar.after(entry)
            else:
                self._next_header += ustar.BLOCK

    def _add(self, name: str, at: int, size: int) -> None:
        """DALI's index has a line for each sample, which lists its members."""
        key, _, extension = name.partition(".")
        separator = " " if key == self._key else "\n"
        if key != self._key:
            self._starts.append(self._next_header)
        self._key = key
        self._lines += f"{separator}{extension} {at} {size} {name}".encode()

    def dali(self) -> bytes:
        return b"v1.2 %d%b\n" % (len(self._starts), bytes(self._lines))

    def energon(self) -> bytes:
        """Each sample's first header, and then the end of the last one's data."""
        return np.array([*self._starts, self._end], "<u8").tobytes()
