"""Writes tars, and beside each tar of a part the extents that its samples are copied from.

An archive that is smaller than a shard is only ever merged. Copying its images into a part first
would double what is written and what the cache holds. So such a part leaves them out, and its
extents are byte-range references into the input.
"""

from itertools import chain, repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
from deflate import crc32
from numpy.typing import NDArray

from shardwright.core.output import Encoded
from shardwright.core.samples.columns import POSITION
from shardwright.core.sink import Sink, write_file
from shardwright.formats.webdataset import ustar
from shardwright.formats.webdataset.offsets import Offsets
from shardwright.formats.webdataset.pieces import Pieces
from shardwright.storage.cache.byte_ranges import ByteRange, ByteRanges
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
NO_RANGE = ByteRange(offset=0, length=-1, crc=0)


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
        self._extents: list[NDArray[np.int64]] = []
        self._rows = self._size = 0

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        pieces: Pieces = encoded.payload.of(start, stop)
        ranges = self._ranges_of(encoded.batch[POSITION][start:stop])[:, pieces.owners]
        in_input = _unchanged(pieces, ranges)

        # An extent is a piece of the input, or the pieces of one row that lie between those.
        new_row = pieces.owners[1:] != pieces.owners[:-1]
        firsts = np.flatnonzero(np.append(True, new_row | in_input[1:] | in_input[:-1]))
        stops, own = np.append(firsts[1:], len(pieces.data)), ~in_input[firsts]
        lengths = np.add.reduceat(pieces.lengths, firsts)[own]

        sink = self._tar.sink
        crcs = [sink.crc32()]
        for first, last in zip(firsts[own].tolist(), stops[own].tolist(), strict=True):
            sink.writelines(pieces.data[first:last])
            crcs.append(sink.crc32())

        rows = self._rows + pieces.owners[firsts]
        extents = np.vstack([rows, ranges[:, firsts], np.full(len(firsts), IN_INPUT)])
        offsets = self._size + np.cumsum(lengths) - lengths
        extents[1:, own] = offsets, lengths, crcs[1:], np.zeros_like(lengths), crcs[:-1]
        self._extents.append(extents)
        self._rows, self._size = self._rows + stop - start, self._size + int(lengths.sum())

    def _ranges_of(self, positions: pa.Array) -> NDArray[np.int64]:
        """The fields of each row's byte range, one array a field."""
        if not self._byte_ranges:
            return np.tile(np.array(NO_RANGE)[:, None], len(positions))
        found = map(self._byte_ranges.get, positions.to_numpy().tolist(), repeat(NO_RANGE))
        return np.fromiter(chain.from_iterable(found), np.int64).reshape(len(positions), -1).T

    def close(self) -> FileInfo:
        table = np.hstack(self._extents).astype("<i8")
        extents = write_file(self._path.with_suffix(".extents"), table.tobytes())
        info = self._tar.finish(**{EXTENTS: extents})
        if self._byte_ranges:  # its own bytes no longer tell its samples from others
            del info["xxh3"]
        return info


def _unchanged(pieces: Pieces, ranges: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which pieces are still the bytes of their row's range. A step may have changed them."""
    _, lengths, crcs, _ = ranges
    same = pieces.lengths == lengths
    found = [crc32(pieces.data[number]) for number in np.flatnonzero(same).tolist()]
    same[same] = crcs[same] == found
    return same
