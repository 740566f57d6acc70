"""Writes tars, and beside each tar of a part the extents that its samples are copied from.

An archive that is smaller than a shard is only ever merged. Copying its images into a part first
would double what is written and what the cache holds, so such a part borrows them: it leaves them
out, and its extents point into the input.
"""

from itertools import chain
from pathlib import Path

import numpy as np
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from shardwright.core.output import Encoded
from shardwright.core.samples.columns import POSITION
from shardwright.core.sink import Bytes, Sink, write_file
from shardwright.formats.webdataset import ustar
from shardwright.formats.webdataset.offsets import Offsets
from shardwright.storage.cache.byte_ranges import ByteRanges
from shardwright.storage.cache.data_file import FileFacts

DALI, ENERGON, EXTENTS = "index", "energon", "extents"
"""The files beside a tar. Extents are four arrays of int64: row, offset, length and CRC."""
OWN = -1
"""In place of a CRC, for an extent that lies in the part's own file and not in the input."""


class Tar:
    """Only a `final` one can be published: it gets a SHA-256 and indexes on the way."""

    def __init__(self, path: Path, final: bool = True) -> None:
        self._path, self._index = path, Offsets() if final else None
        self.sink = Sink(path, sha256=final, watch=self._index.update if self._index else None)

    def finish(self, **beside: FileFacts) -> FileFacts:
        self.sink.write(ustar.TRAILER)
        facts = self.sink.finish(**beside)
        if self._index:
            facts["beside"][DALI] = write_file(self._path.with_suffix(".idx"), self._index.dali())
            facts["beside"][ENERGON] = write_file(
                self._path.with_suffix(".tar.idx"), self._index.energon()
            )
        return facts


class Chunk:
    def __init__(self, path: Path, final: bool, places: ByteRanges) -> None:
        """Unless it is `final`, it borrows each member that is still what `places` describes."""
        self._path, self._tar = path, Tar(path, final)
        self._places = {} if final else places
        self._extents: list[NDArray[np.int64]] = []
        self._rows = self._size = 0

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        if self._places:
            self._borrow(encoded, start, stop)
            return
        self._tar.sink.writelines(chain.from_iterable(encoded.payload[start:stop]))
        lengths = encoded.lengths[start:stop]
        rows, offsets = self._rows + np.arange(len(lengths)), self._size + np.cumsum(lengths)
        self._extents.append(np.stack([rows, offsets - lengths, lengths, np.full_like(rows, OWN)]))
        self._rows, self._size = self._rows + len(lengths), int(offsets[-1])

    def _borrow(self, encoded: Encoded, start: int, stop: int) -> None:
        kept: list[Bytes] = []
        extents: list[tuple[int, ...]] = []
        positions = encoded.batch[POSITION][start:stop].to_pylist()
        for position, pieces in zip(positions, encoded.payload[start:stop], strict=True):
            place, first = self._places.get(position), self._size
            for piece in pieces:
                if place and len(piece) == place.length and crc32(piece) == place.crc:
                    extents += (self._rows, first, self._size - first, OWN), (self._rows, *place)
                    first = self._size
                else:
                    kept.append(piece)
                    self._size += len(piece)
            extents.append((self._rows, first, self._size - first, OWN))
            self._rows += 1
        self._tar.sink.write(b"".join(kept))
        self._extents.append(np.array(extents, np.int64).T)

    def close(self) -> FileFacts:
        extents = np.concatenate(self._extents, axis=1).astype("<i8", copy=False).tobytes()
        return self._tar.finish(
            **{EXTENTS: write_file(self._path.with_suffix(".extents"), extents)}
        )
