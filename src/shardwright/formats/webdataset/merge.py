"""Copies a recipe's samples into a tar, from parts and from the inputs that they refer to.

Each file is checked against its CRC on the way.
"""

import errno
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shardwright.core.bounds import Bounds
from shardwright.core.byte_ranges import inflate
from shardwright.core.open_files import OpenFiles
from shardwright.core.recipes import Recipe, expand, groups
from shardwright.core.sink import Bytes
from shardwright.formats.webdataset.catalogue import CATALOGUE, RECORD, Records, look_up
from shardwright.formats.webdataset.tar import Tar
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.util.errors import BuildError

LOOKED_UP = Bounds(samples=1 << 16, bytes=1 << 30)
"""How much of a tar is looked up at once. Each catalogue is opened once for that."""
FILES_AT_ONCE = 1 << 12
LARGEST_READ = 4 << 20


def merge_tar(recipe: Recipe, chunks: Sequence[DataFile], path: Path, files: OpenFiles) -> FileInfo:
    tar = Tar(path)
    numbers, rows = expand(recipe)
    usual_lengths = np.repeat(recipe["length"] // recipe["count"], recipe["count"])
    for start, stop in LOOKED_UP.ranges(usual_lengths):
        for owners, records in _records(numbers[start:stop], rows[start:stop], chunks, files):
            contents = _contents(owners, records, files)
            _, crcs = tar.write(records["name"].tolist(), records["size"], contents)
            if len(wrong := np.flatnonzero(records["crc"] != crcs)):
                raise _changed(owners[wrong[0]], records[wrong[0]])
    return tar.finish()


def _records(
    numbers: NDArray[np.int64],
    rows: NDArray[np.int64],
    chunks: Sequence[DataFile],
    files: OpenFiles,
) -> Iterator[tuple[list[DataFile], Records]]:
    """Given each sample's chunk and row, yield batches of the chunk and record of each file."""
    gathered, sample_lists = bytearray(), []  # `np.concatenate` is slow for records
    for number, samples in groups(numbers):
        found, counts = look_up(files[chunks[number].beside[CATALOGUE].location], rows[samples])
        gathered += found.tobytes()
        sample_lists.append(samples.repeat(counts))
    records, sample_of = np.frombuffer(gathered, RECORD), np.concatenate(sample_lists)
    order = np.argsort(sample_of, kind="stable")
    for start in range(0, len(order), FILES_AT_ONCE):
        batch = order[start : start + FILES_AT_ONCE]
        yield [chunks[number] for number in numbers[sample_of[batch]].tolist()], records.take(batch)


def _contents(
    owners: Sequence[DataFile], records: Records, files: OpenFiles
) -> Iterator[Iterable[Bytes]]:
    """Yield the bytes of each record's file, as far as they can be read."""
    columns = (
        records[field].tolist() for field in ("in_input", "offset", "size", "deflated_length")
    )
    for chunk, in_input, offset, size, deflated_length in zip(owners, *columns, strict=True):
        source = str(chunk.origin) if in_input else chunk.location
        if deflated_length:
            yield [inflate(files.read(source, offset, deflated_length), size) or b""]
        elif size <= LARGEST_READ:
            yield [files.read(source, offset, size)]
        else:
            yield takewhile(len, _stream(files, source, offset, offset + size))


def _stream(files: OpenFiles, source: str, start: int, stop: int) -> Iterator[bytes]:
    for offset in range(start, stop, LARGEST_READ):
        yield files.read(source, offset, min(LARGEST_READ, stop - offset))


def _changed(chunk: DataFile, record: np.void) -> Exception:
    if not record["in_input"]:
        return OSError(errno.EIO, "This cached file is not as it was written", chunk.location)
    return BuildError(
        f"{chunk.origin} is no longer what it was when it was converted, at byte "
        f"{record['offset']:,}. If it was changed on purpose, `touch` it; then run the same "
        "command again."
    )
