"""Writes tars, and beside each tar of a part the extents that its samples are copied from.

An archive that is smaller than a shard is only ever merged. Copying its images into a part first
would double what is written and what the cache holds. So such a part leaves them out, and its
extents are byte-range references into the input.
"""

from itertools import chain, repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shardwright.core.byte_ranges import ByteRange, ByteRanges
from shardwright.core.output import Encoded
from shardwright.core.samples.columns import POSITION
from shardwright.core.sink import Sink, write_file
from shardwright.formats.webdataset import ustar
from shardwright.formats.webdataset.offsets import Offsets
from shardwright.formats.webdataset.pieces import Pieces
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
        positions = encoded.batch[POSITION].to_numpy()[start:stop]
        in_input, ranges = self._find_in_input(pieces, positions)

        # An extent is a piece of the input, or the pieces of one row that lie between those.
        ends = (pieces.owners[1:] != pieces.owners[:-1]) | in_input[1:] | in_input[:-1]
        edges = np.concatenate([[0], ends.nonzero()[0] + 1, [len(pieces.data)]])
        firsts, own = edges[:-1], ~in_input[edges[:-1]]
        lengths = np.add.reduceat(pieces.lengths, firsts)[own]

        sink = self._tar.sink
        crcs = [sink.crc32()]
        for first, last in zip(firsts[own].tolist(), edges[1:][own].tolist(), strict=True):
            sink.writelines(pieces.data[first:last])
            crcs.append(sink.crc32())

        extents = np.zeros((len(EXTENT_COLUMNS), len(firsts)), "<i8")
        row, offset, length, crc, _, crc_before = extents
        row[:] = self._rows + pieces.owners[firsts]
        offset[own], length[own] = self._size + lengths.cumsum() - lengths, lengths
        crc[own], crc_before[own] = crcs[1:], crcs[:-1]
        if len(ranges):
            extents[1:-1, ~own], crc_before[~own] = ranges.T, IN_INPUT
        self._extents.append(extents)
        self._rows, self._size = self._rows + stop - start, self._size + int(lengths.sum())

    def _find_in_input(
        self, pieces: Pieces, positions: NDArray[np.int64]
    ) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
        """Which pieces are still the bytes of their row's range, and the range of each of those."""
        if not self._byte_ranges:
            return np.zeros(len(pieces.data), bool), np.empty(0, np.int64)
        by_row = map(self._byte_ranges.get, positions.tolist(), repeat(NO_RANGE))
        ranges = np.fromiter(chain.from_iterable(by_row), np.int64).reshape(len(positions), -1)
        _, lengths, _, _ = ranges.T
        same = pieces.lengths == lengths[pieces.owners]
        files = [pieces.data[number] for number in np.flatnonzero(same).tolist()]
        same[same] = self._byte_ranges.unchanged(positions[pieces.owners[same]].tolist(), files)
        return same, ranges[pieces.owners[same]]

    def close(self) -> FileInfo:
        table = np.concatenate(self._extents, axis=1)
        extents = write_file(self._path.with_suffix(".extents"), table.tobytes())
        info = self._tar.finish(**{EXTENTS: extents})
        if self._byte_ranges:  # its own bytes no longer tell its samples from others
            del info["xxh3"]
        return info
