"""Copies a recipe's samples into a tar, from parts and from the inputs that they refer to.

The extents' CRCs add up to that of the tar, which the sink computes anyway. So the copy is checked
without a pass of its own.
"""

import errno
import mmap
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
from deflate import crc32
from isal.isal_zlib import crc32_combine

from shardwright.core.byte_ranges import inflate
from shardwright.core.open_files import OpenFiles
from shardwright.core.recipes import Recipe, groups, in_pieces, spans
from shardwright.core.sink import Sink
from shardwright.formats.webdataset.chunks import EXTENT_COLUMNS, EXTENTS, IN_INPUT, Tar
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.util.errors import BuildError


class Extents(NamedTuple):
    """Ranges of files to copy, in order. See `EXTENT_COLUMNS`."""

    paths: list[str]
    offsets: list[int]
    lengths: list[int]
    deflated_lengths: list[int]
    crcs_before: list[int]
    crcs: list[int]


def merge_tar(recipe: Recipe, chunks: Sequence[DataFile], path: Path, files: OpenFiles) -> FileInfo:
    tar = Tar(path)
    for piece in in_pieces(recipe):
        extents = _extents(piece, chunks, files)
        expected = _crc_after(tar.sink.crc32(), extents)
        if not _copy(extents, files, tar.sink) or tar.sink.crc32() != expected:
            _blame(extents, files)
    return tar.finish()


def _crc_after(crc: int, extents: Extents) -> int:
    """Continue a CRC over the extents without reading them. It is linear in its start value."""
    for length, before, after in zip(
        extents.lengths, extents.crcs_before, extents.crcs, strict=True
    ):
        crc = crc32_combine(crc if before == IN_INPUT else crc ^ before, after, length)
    return crc


def _copy(extents: Extents, files: OpenFiles, sink: Sink) -> bool:
    """Append the extents. Returns False at the first that cannot be read whole."""
    for source, offset, length, deflated_length, _, _ in zip(*extents, strict=True):
        if not deflated_length:
            if not sink.copy(files[source], offset, length):
                return False
        elif data := inflate(os.pread(files[source], deflated_length, offset), length):
            sink.write(data)
        else:
            return False
    return True


def _blame(extents: Extents, files: OpenFiles) -> NoReturn:
    """Raise for a copy that went wrong: name the input that changed, or else blame the cache."""
    for source, offset, length, deflated_length, before, crc in zip(*extents, strict=True):
        if before != IN_INPUT:
            continue
        stored = os.pread(files[source], deflated_length or length, offset)
        data = inflate(stored, length) if deflated_length else stored
        if data is None or crc32(data) != crc:
            raise BuildError(
                f"{source} is no longer what it was when it was converted, at byte {offset:,}. "
                "If it was changed on purpose, `touch` it; then run the same command again."
            )
    raise OSError(errno.EIO, "This cached tar, or a later one, is not as written", extents.paths[0])


def _extents(recipe: Recipe, chunks: Sequence[DataFile], files: OpenFiles) -> Extents:
    """Look up the extents of a recipe's runs. Neighbours in a part's own tar are joined."""
    picked, sources = [], {}
    for number, runs in groups(recipe["chunk"]):
        sources[number] = str(chunks[number].origin), chunks[number].location
        mapped = mmap.mmap(files[chunks[number].beside[EXTENTS].location], 0, prot=mmap.PROT_READ)
        table = np.frombuffer(mapped, "<i8").reshape(len(EXTENT_COLUMNS), -1)
        rows, counts = recipe["row"][runs].astype(np.int64), recipe["count"][runs]
        low, high = table[0].searchsorted(rows), table[0].searchsorted(rows + counts)
        found = table[:, spans(low, high - low)]
        found[0] = np.repeat(runs, high - low)
        picked.append(found)
    extents = np.concatenate(picked, axis=1)
    extents = extents[:, np.argsort(extents[0], kind="stable")]
    run, offset, length, crc, deflated_length, crc_before = extents
    own = crc_before != IN_INPUT
    continues = (run[1:] == run[:-1]) & own[1:] & own[:-1]
    firsts = np.flatnonzero(np.append(True, ~continues))
    lasts = np.flatnonzero(np.append(~continues, True))
    places = zip(recipe["chunk"][run[firsts]].tolist(), own[firsts].tolist(), strict=True)
    return Extents(
        paths=[sources[number][is_own] for number, is_own in places],
        offsets=offset[firsts].tolist(),
        lengths=np.add.reduceat(length, firsts).tolist(),
        deflated_lengths=deflated_length[firsts].tolist(),
        crcs_before=crc_before[firsts].tolist(),
        crcs=crc[lasts].tolist(),
    )
