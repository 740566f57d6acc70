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
from shardwright.core.open_files import OpenFiles, RangeReader
from shardwright.core.recipes import Recipe, expand, groups
from shardwright.formats.webdataset.catalogue import CATALOGUE, RECORD, Records, look_up
from shardwright.formats.webdataset.sample_files import Content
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
        catalogue = files[chunks[number].beside[CATALOGUE].location]
        found, counts = look_up(catalogue.fileno(), rows[samples])
        gathered += found.tobytes()
        sample_lists.append(samples.repeat(counts))
    records, sample_of = np.frombuffer(gathered, RECORD), np.concatenate(sample_lists)
    order = np.argsort(sample_of, kind="stable")
    for start in range(0, len(order), FILES_AT_ONCE):
        batch = order[start : start + FILES_AT_ONCE]
        yield [chunks[number] for number in numbers[sample_of[batch]].tolist()], records.take(batch)


def _copy(owners: Sequence[DataFile], records: Records, files: OpenFiles, tar: Tar) -> None:
    _, crcs = tar.write(records["name"], records["size"], _contents(owners, records, files))
    damaged = np.flatnonzero(records["crc"] != crcs)
    if len(damaged):
        first = damaged[0]
        raise _changed(owners[first], records["in_input"][first], records["offset"][first])


def _contents(owners: Sequence[DataFile], records: Records, files: OpenFiles) -> Iterator[Content]:
    """Yield each file's bytes. Those of a damaged one may be any."""
    inputs, chunks = RangeReader(), RangeReader()  # a sample may have files in both
    fields = "in_input", "offset", "size", "deflated_length"
    rows = zip(owners, *(records[field].tolist() for field in fields), strict=True)
    for chunk, in_input, offset, size, deflated_length in rows:
        if not in_input:
            yield chunks.pieces(files[chunk.location], offset, size)
        elif deflated_length:
            yield (inflate(inputs.read(files[str(chunk.origin)], offset, deflated_length), size),)
        else:
            yield inputs.pieces(files[str(chunk.origin)], offset, size)


def _changed(chunk: DataFile, in_input: bool, offset: int) -> Exception:
    if not in_input:
        return OSError(errno.EIO, "This cached file is not as it was written", chunk.location)
    return BuildError(
        f"{chunk.origin} is no longer what it was when it was converted, at byte {offset:,}. "
        "If it was changed on purpose, `touch` it; then run the same command again."
    )
