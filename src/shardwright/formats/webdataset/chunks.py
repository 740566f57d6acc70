"""Writes a part's chunks, each with a catalogue that says where the files of its samples lie.

A chunk is a tar if it is likely to be published whole. One that will only be merged holds bare
payloads, and not even those that the merge can read from the input. Copying them first would double
what is written and what the cache holds.
"""

from collections.abc import Sequence
from itertools import chain, compress, repeat
from pathlib import Path

import numpy as np
from deflate import crc32
from numpy.typing import NDArray

from shardwright.core.byte_ranges import ByteRange, ByteRanges
from shardwright.core.output import Encoded
from shardwright.core.samples.columns import POSITION
from shardwright.core.sink import Bytes, Sink
from shardwright.formats.webdataset.sample_files import SampleFiles
from shardwright.formats.webdataset.tar import Tar
from shardwright.formats.webdataset.ustar import NAME_BYTES
from shardwright.storage.cache.data_file import FileInfo

CATALOGUE = "catalogue"
RECORD = np.dtype(
    [
        ("offset", "<i8"),
        ("size", "<i8"),
        ("row", "<i4"),
        ("crc", "<u4"),
        ("deflated_length", "<i4"),
        ("name", f"S{NAME_BYTES}"),
        ("in_input", "?"),
    ],
    align=True,
)
"""A catalogue has one for each file. Its `offset` is in the chunk, unless it is `in_input`."""
Records = NDArray[np.void]
NO_RANGE = ByteRange(offset=0, length=-1, crc=0)


class Catalogue:
    def __init__(self, chunk: Path) -> None:
        self.sink = Sink(chunk.with_suffix(f".{CATALOGUE}"), sha256=False)
        self._rows = 0

    def describe(self, files: SampleFiles) -> Records:
        """Start the records of the next samples. Where their files lie is left to fill in."""
        records = np.zeros(len(files.names), RECORD)
        records["row"], records["name"] = self._rows + files.rows, files.names
        records["size"] = files.sizes
        self._rows = int(records["row"][-1]) + 1
        return records


class TarChunk:
    def __init__(self, path: Path) -> None:
        self._tar, self._catalogue = Tar(path), Catalogue(path)

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        files: SampleFiles = encoded.payload.of(start, stop)
        records = self._catalogue.describe(files)
        records["offset"], records["crc"] = self._tar.write(
            files.names, files.sizes, files.contents
        )
        self._catalogue.sink.write(records.tobytes())

    def close(self) -> FileInfo:
        info = self._tar.finish()
        info["beside"][CATALOGUE] = self._catalogue.sink.finish()
        return info


class PayloadChunk:
    """Leaves out each file that is still what `byte_ranges` describes."""

    def __init__(self, path: Path, byte_ranges: ByteRanges) -> None:
        self._sink, self._size = Sink(path.with_suffix(".payloads"), sha256=False), 0
        self._catalogue, self._byte_ranges = Catalogue(path), byte_ranges

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        files: SampleFiles = encoded.payload.of(start, stop)
        records = self._catalogue.describe(files)
        if self._byte_ranges:
            self._refer(records, encoded.batch[POSITION].to_numpy()[start:stop], files)
        own = ~records["in_input"]
        contents, sizes = [*compress(files.contents, own.tolist())], files.sizes[own]
        records["offset"][own] = self._size + sizes.cumsum() - sizes
        records["crc"][own] = [*map(_crc_of, contents)]
        self._size += int(sizes.sum())
        self._sink.writelines(chain.from_iterable(contents))
        self._catalogue.sink.write(records.tobytes())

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
        info = self._sink.finish(**{CATALOGUE: self._catalogue.sink.finish()})
        if self._byte_ranges:  # its own bytes no longer tell its samples from others
            del info["xxh3"]
        return info


def _crc_of(pieces: Sequence[Bytes]) -> int:
    crc = 0
    for piece in pieces:
        crc = crc32(piece, crc)
    return crc


def _whole(pieces: Sequence[Bytes]) -> Bytes:
    return pieces[0] if len(pieces) == 1 else b"".join(pieces)
