"""Writes a part's chunks, each with a catalogue that says where the files of its samples lie.

A chunk that is likely to be published whole is a tar. One that will only be merged holds just the
files' contents, end to end. It leaves out those that the merge can read from the input, which
would otherwise be written twice.
"""

from pathlib import Path

import numpy as np
from deflate import crc32

from shardwright.core.byte_ranges import ByteRanges
from shardwright.core.output import Encoded
from shardwright.core.samples.columns import POSITION
from shardwright.core.sink import Sink
from shardwright.formats.webdataset.catalogue import (
    CATALOGUE,
    CatalogueWriter,
    Records,
    new_records,
)
from shardwright.formats.webdataset.sample_files import SampleFiles
from shardwright.formats.webdataset.tar import Tar
from shardwright.storage.cache.data_file import FileInfo


class TarShard:
    """Writes an early shard. That is never merged, so it has no catalogue."""

    def __init__(self, path: Path) -> None:
        self._tar = Tar(path)

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        files: SampleFiles = encoded.payload.of(start, stop)
        self._tar.write(files.names, files.sizes, files.contents)

    def close(self) -> FileInfo:
        return self._tar.finish()


class TarChunk:
    def __init__(self, path: Path) -> None:
        self._tar, self._catalogue = Tar(path), CatalogueWriter(path)

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        files: SampleFiles = encoded.payload.of(start, stop)
        records = new_records(files)
        records["offset"], records["crc"] = self._tar.write(
            files.names, files.sizes, files.contents
        )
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
            self._refer(records, encoded.batch[POSITION].to_numpy()[start:stop].tolist(), files)
        own = ~records["in_input"]
        sizes = files.sizes[own]
        records["offset"][own] = self._size + sizes.cumsum() - sizes
        records["crc"][own] = [*map(self._sink.writelines, files.contents[own])]
        self._size += int(sizes.sum())
        self._catalogue.append(records, stop - start)

    def _refer(self, records: Records, positions: list[int], files: SampleFiles) -> None:
        """Fill in the records of the files that are still the bytes of their sample's range."""
        ranges, addresses = self._byte_ranges.look_up(positions)
        ranges, addresses = ranges[files.rows], addresses[files.rows]
        same = files.sizes == ranges["size"]
        moved = same & (files.addresses != addresses)  # a step may have changed those
        same[moved] = ranges["crc"][moved] == [
            crc32(b"".join(one)) for one in files.contents[moved]
        ]
        records["in_input"] = same
        for field in "offset", "crc", "deflated_length":
            np.copyto(records[field], ranges[field], where=same)

    def close(self) -> FileInfo:
        info = self._sink.finish(**{CATALOGUE: self._catalogue.finish()})
        if self._byte_ranges:  # what it left out has only a CRC, which is too weak to name it
            del info["xxh3"]
        return info
