"""Writes tars, and beside each tar of a part the extents that its samples are copied from.

An archive that is smaller than a shard is only ever merged. Copying its images into a part first
would double what is written and what the cache holds. So such a part leaves them out, and its
extents are byte-range references into the input.
"""

from array import array
from pathlib import Path

import numpy as np
from isal.isal_zlib import crc32

from shardwright.core.output import Encoded
from shardwright.core.samples.columns import POSITION
from shardwright.core.sink import Bytes, Sink, write_file
from shardwright.formats.webdataset import ustar
from shardwright.formats.webdataset.offsets import Offsets
from shardwright.storage.cache.byte_ranges import ByteRanges
from shardwright.storage.cache.data_file import FileInfo

DALI, ENERGON, EXTENTS = "index", "energon", "extents"
"""The files beside a tar."""

EXTENT_COLUMNS = ("row", "offset", "length", "crc", "deflated_length", "crc_before")
"""The extents file holds an array of int64 for each, one after another.

An extent of the input has the fields of its `ByteRange`. An extent of the part's own tar has the
running CRC of that file before and after it, so any run of them is checked as one.
"""
IN_INPUT = -1
"""The `crc_before` of an extent of the input."""


class Tar:
    """A tar that is being written. Only a `final` one can be published: it gets a SHA-256 and
    indexes on the way."""

    def __init__(self, path: Path, final: bool = True) -> None:
        self._path = path
        self._index = Offsets() if final else None
        self.sink = Sink(path, sha256=final, watch=self._index.update if self._index else None)

    def finish(self, **beside: FileInfo) -> FileInfo:
        self.sink.write(ustar.TRAILER)
        info = self.sink.finish(**beside)
        if self._index:
            info["beside"][DALI] = write_file(self._path.with_suffix(".idx"), self._index.dali())
            info["beside"][ENERGON] = write_file(
                self._path.with_suffix(".tar.idx"), self._index.energon()
            )
        return info


class TarChunk:
    """One file of a part. It leaves out each member that is still what `byte_ranges` describes."""

    def __init__(self, path: Path, final: bool, byte_ranges: ByteRanges) -> None:
        self._path, self._tar, self._byte_ranges = path, Tar(path, final), byte_ranges
        self._extents = array("q")
        self._rows = self._size = self._crc = 0

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        positions = encoded.batch[POSITION][start:stop].to_numpy().tolist()
        for position, pieces in zip(positions, encoded.payload[start:stop], strict=True):
            first = 0
            if original := self._byte_ranges.get(position):
                for number, piece in enumerate(pieces):
                    if len(piece) == original.length and crc32(piece) == original.crc:
                        self._store(pieces[first:number])
                        self._extents.extend((self._rows, *original, IN_INPUT))
                        first = number + 1
            self._store(pieces[first:])
            self._rows += 1

    def _store(self, pieces: list[Bytes]) -> None:
        """Write the pieces as one extent of the current row."""
        self._tar.sink.writelines(pieces)
        length, crc = sum(map(len, pieces)), self._tar.sink.crc32()
        self._extents.extend((self._rows, self._size, length, crc, 0, self._crc))
        self._size, self._crc = self._size + length, crc

    def close(self) -> FileInfo:
        table = np.asarray(self._extents, "<i8").reshape(-1, len(EXTENT_COLUMNS))
        extents = write_file(self._path.with_suffix(".extents"), table.T.tobytes())
        return self._tar.finish(**{EXTENTS: extents})
