"""Copies a recipe's samples into a tar, from parts and from the inputs that they refer to.

Each file is checked against its CRC on the way.
"""

import errno
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shardwright.core.bounds import Bounds
from shardwright.core.byte_ranges import inflate
from shardwright.core.open_files import READ_AHEAD, OpenFiles
from shardwright.core.recipes import Recipe, expand, groups
from shardwright.core.sink import Bytes
from shardwright.formats.webdataset.catalogue import CATALOGUE, RECORD, Records, look_up
from shardwright.formats.webdataset.tar import Tar
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.util.errors import BuildError

LOOKED_UP = Bounds(samples=1 << 16, bytes=1 << 30)
"""How much of a tar is looked up at once. Each catalogue is opened once for that."""
FILES_AT_ONCE = 1 << 12


def merge_tar(recipe: Recipe, chunks: Sequence[DataFile], path: Path, files: OpenFiles) -> FileInfo:
    tar = Tar(path)
    numbers, rows = expand(recipe)
    usual_lengths = np.repeat(recipe["length"] // recipe["count"], recipe["count"])
    for start, stop in LOOKED_UP.ranges(usual_lengths):
        for owners, records in _records(numbers[start:stop], rows[start:stop], chunks, files):
            _copy(owners, records, files, tar)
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


def _copy(owners: Sequence[DataFile], records: Records, files: OpenFiles, tar: Tar) -> None:
    framing, _ = tar.add(records["name"], records["size"])
    sink = tar.sink
    fields = "in_input", "offset", "size", "deflated_length", "crc"
    rows = zip(framing, owners, *(records[field].tolist() for field in fields), strict=True)
    for before, chunk, in_input, offset, size, deflated_length, expected in rows:
        source = str(chunk.origin) if in_input else chunk.location
        sink.write(before)
        if size >= READ_AHEAD and not deflated_length:
            crc = sink.copy(files[source], offset, size)
        else:
            data: Bytes = files.read(source, offset, deflated_length or size)
            if deflated_length:
                data = inflate(data, size) or b""
            crc = sink.writelines([data]) if len(data) == size else None
        if crc != expected:
            raise _changed(chunk, in_input, offset)


def _changed(chunk: DataFile, in_input: bool, offset: int) -> Exception:
    if not in_input:
        return OSError(errno.EIO, "This cached file is not as it was written", chunk.location)
    return BuildError(
        f"{chunk.origin} is no longer what it was when it was converted, at byte {offset:,}. "
        "If it was changed on purpose, `touch` it; then run the same command again."
    )
