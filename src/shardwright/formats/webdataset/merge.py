"""Copies a recipe's samples into a tar, from parts and from the inputs that they borrow from."""

import errno
import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from shardwright.core.open_files import OpenFiles
from shardwright.core.recipes import Recipe, groups, spans
from shardwright.formats.webdataset.chunks import EXTENTS, OWN, Tar
from shardwright.storage.cache.data_file import DataFile, FileFacts
from shardwright.util.errors import BuildError

RUNS_AT_ONCE = 1 << 16


def merge_tar(
    recipe: Recipe, chunks: Sequence[DataFile], path: Path, files: OpenFiles
) -> FileFacts:
    tar = Tar(path)
    for start in range(0, len(recipe), RUNS_AT_ONCE):
        for number, offset, length, crc in _extents(recipe[start:][:RUNS_AT_ONCE], chunks, files):
            source = str(chunks[number].path if crc == OWN else chunks[number].origin)
            found = tar.sink.copy(files[source], offset, length)
            if crc not in (OWN, found):
                raise BuildError(
                    f"{source} is no longer what it was when it was converted, at byte {offset:,}. "
                    "If it was changed on purpose, `touch` it; then run the same command again."
                )
            if found is None:
                raise OSError(errno.EIO, "A cached tar was cut short during the build", source)
    return tar.finish()


def _extents(
    recipe: Recipe, chunks: Sequence[DataFile], files: OpenFiles
) -> Iterator[tuple[int, int, int, int]]:
    """The chunk, offset, length and CRC of each range to copy, in order."""
    picked = []
    for number, runs in groups(recipe["chunk"]):
        mapped = mmap.mmap(files[str(chunks[number].beside[EXTENTS].path)], 0, prot=mmap.PROT_READ)
        table = np.frombuffer(mapped, "<i8").reshape(4, -1)
        rows, counts = recipe["row"][runs].astype(np.int64), recipe["count"][runs]
        low, high = np.searchsorted(table[0], [rows, rows + counts])
        picked.append(np.vstack([np.repeat(runs, high - low), table[1:, spans(low, high - low)]]))
    extents = np.concatenate(picked, axis=1)
    run, offset, length, crc = extents[:, np.argsort(extents[0], kind="stable")]
    continues = (run[1:] == run[:-1]) & (crc[1:] == OWN) & (crc[:-1] == OWN)
    heads = np.flatnonzero(np.concatenate([[True], ~continues]))
    joined = recipe["chunk"][run[heads]], offset[heads], np.add.reduceat(length, heads), crc[heads]
    return zip(*(column.tolist() for column in joined), strict=True)
