"""Writes a part's chunks, each with a catalogue that says where the files of its samples lie.

A chunk that is likely to be published whole is a tar. One that will only be merged holds just the
files' contents, end to end. It leaves out those that the merge can read from the input, which
would otherwise be written twice.
"""

from collections.abc import Sequence
from itertools import chain, compress, repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shardwright.core.byte_ranges import ByteRange, ByteRanges
from shardwright.core.output import Encoded
from shardwright.core.samples.columns import POSITION
from shardwright.core.sink import Bytes, Sink
from shardwright.formats.webdataset.catalogue import (
    CATALOGUE,
    CatalogueWriter,
    Records,
    new_records,
)
from shardwright.formats.webdataset.sample_files import SampleFiles
from shardwright.formats.webdataset.tar import Tar
from shardwright.storage.cache.data_file import FileInfo

NO_RANGE = ByteRange(offset=0, length=-1, crc=0)


class TarChunk:
    def __init__(self, path: Path) -> None:
        self._tar, self._catalogue = Tar(path), CatalogueWriter(path)

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        files: SampleFiles = encoded.payload.of(start, stop)
        records = new_records(files)
        framing, records["offset"] = self._tar.add(records["name"], files.sizes)
        sink, crcs = self._tar.sink, []
        for before, pieces in zip(framing, files.contents, strict=True):
            sink.write(before)
            crcs.append(sink.writelines(pieces))
        records["crc"] = crcs
        self._catalogue.append(records, stop - start)

    def close(self) -> FileInfo:
        info = self._tar.finish()
        info["beside"][CATALOGUE] = self._catalogue.finish()
        return info


class BareChunk:
    """Leaves out each file that is still what `byte_ranges` describes."""

    def __init__(self, path: Path, byte_ranges: ByteRanges) -> None:
        self._sink, self._size = Sink(path.with_suffix(".contents"), sha256=False), 0
        self._catalogue, self._byte_ranges = CatalogueWriter(path), byte_ranges

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        files: SampleFiles = encoded.payload.of(start, stop)
        records = new_records(files)
        if self._byte_ranges:
            self._refer(records, encoded.batch[POSITION].to_numpy()[start:stop], files)
        own = ~records["in_input"]
        contents, sizes = compress(files.contents, own.tolist()), files.sizes[own]
        records["offset"][own] = self._size + sizes.cumsum() - sizes
        records["crc"][own] = [*map(self._sink.writelines, contents)]
        self._size += int(sizes.sum())
        self._catalogue.append(records, stop - start)

    def _refer(self, records: Records, positions: NDArray[np.int64], files: SampleFiles) -> None:
        """Fill in the records of the files that are still the bytes of their sample's range."""
        by_row = map(self._byte_ranges.get, positions.tolist(), repeat(NO_RANGE))
        ranges = np.fromiter(chain.from_iterable(by_row), np.int64).reshape(len(positions), -1)
        offset, length, crc, deflated_length = ranges[files.rows].T
        same = files.sizes == length
        candidates = map(_whole, compress(files.contents, same.tolist()))
        same[same] = self._byte_ranges.unchanged(positions[files.rows[same]].tolist(), candidates)
        records["in_input"] = same
        for field, values in ("offset", offset), ("crc", crc), ("deflated_length", deflated_length):
            records[field][same] = values[same]

    def close(self) -> FileInfo:
        info = self._sink.finish(**{CATALOGUE: self._catalogue.finish()})
        if self._byte_ranges:  # what it left out has only a CRC, which is too weak to name it
            del info["xxh3"]
        return info


def _whole(pieces: Sequence[Bytes]) -> Bytes:
    return pieces[0] if len(pieces) == 1 else b"".join(pieces)
