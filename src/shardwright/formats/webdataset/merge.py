"""Copies a recipe's samples into a tar, from parts and from the inputs that they refer to.

Each extent is checked against its CRC as it is copied.
"""

import errno
import mmap
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from isal.isal_zlib import crc32

from shardwright.core.open_files import OpenFiles
from shardwright.core.recipes import Recipe, groups, in_pieces, spans
from shardwright.core.sink import Sink
from shardwright.formats.webdataset.chunks import EXTENT_COLUMNS, EXTENTS, IN_INPUT, Tar
from shardwright.storage.cache.byte_ranges import inflate
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.util.errors import BuildError


def merge_tar(recipe: Recipe, chunks: Sequence[DataFile], path: Path, files: OpenFiles) -> FileInfo:
    tar = Tar(path)
    for piece in in_pieces(recipe):
        extents = _extents(piece, chunks, files)
        for number, offset, length, crc, deflated_length, crc_before in extents:
            if crc_before != IN_INPUT:
                source = str(chunks[number].path)
                if tar.sink.copy(files[source], offset, length, crc_before) != crc:
                    raise OSError(errno.EIO, "A cached tar is not what was written", source)
                continue
            source = str(chunks[number].origin)
            if _copy_member(tar.sink, files[source], offset, length, deflated_length) != crc:
                raise BuildError(
                    f"{source} is no longer what it was when it was converted, at byte {offset:,}. "
                    "If it was changed on purpose, `touch` it; then run the same command again."
                )
    return tar.finish()


def _copy_member(
    sink: Sink, descriptor: int, offset: int, length: int, deflated_length: int
) -> int | None:
    """Append a member of an archive. Returns its CRC, or None if it cannot be read whole."""
    if not deflated_length:
        return sink.copy(descriptor, offset, length)
    data = inflate(os.pread(descriptor, deflated_length, offset), length)
    if data is None:
        return None
    sink.write(data)
    return crc32(data)


def _extents(
    recipe: Recipe, chunks: Sequence[DataFile], files: OpenFiles
) -> Iterator[tuple[int, ...]]:
    """The extents to copy, in order, each with its chunk's number in place of its row.

    Neighbours in a part's own tar are joined.
    """
    picked = []
    for number, runs in groups(recipe["chunk"]):
        mapped = mmap.mmap(files[str(chunks[number].beside[EXTENTS].path)], 0, prot=mmap.PROT_READ)
        table = np.frombuffer(mapped, "<i8").reshape(len(EXTENT_COLUMNS), -1)
        rows, counts = recipe["row"][runs].astype(np.int64), recipe["count"][runs]
        low, high = np.searchsorted(table[0], [rows, rows + counts])
        picked.append(np.vstack([np.repeat(runs, high - low), table[1:, spans(low, high - low)]]))
    extents = np.concatenate(picked, axis=1)
    extents = extents[:, np.argsort(extents[0], kind="stable")]
    run, offset, length, crc, deflated_length, crc_before = extents
    own = crc_before != IN_INPUT
    continues = (run[1:] == run[:-1]) & own[1:] & own[:-1]
    firsts = np.flatnonzero(np.append(True, ~continues))
    lasts = np.flatnonzero(np.append(~continues, True))
    joined = (
        recipe["chunk"][run[firsts]],
        offset[firsts],
        np.add.reduceat(length, firsts),
        crc[lasts],
        deflated_length[firsts],
        crc_before[firsts],
    )
    return zip(*(column.tolist() for column in joined), strict=True)
