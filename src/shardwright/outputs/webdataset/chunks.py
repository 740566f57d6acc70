"""A part's tars: written whole, or with gaps for bytes that stay in the input, and read back."""

import errno
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from shardwright.base import pagecache
from shardwright.base.errors import BuildError
from shardwright.cache.data_file import DataFile
from shardwright.cache.loans import Places
from shardwright.outputs.base import Encoded
from shardwright.outputs.webdataset.ustar import Bytes, TarFile
from shardwright.records.columns import POSITION

BLOCK_BYTES = 1 << 20
LOAN = np.dtype([(name, "<i8") for name in ("at", "lent", "offset", "length", "crc")])
"""A gap: its place in the whole tar, the length of the gaps before it, and its `Place`."""


def _loans_file(path: Path) -> Path:
    return path.with_suffix(".loans")


class WholeChunk(TarFile):
    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        self.append(list(chain.from_iterable(encoded.payload[start:stop])))


class BorrowingChunk(TarFile):
    """Leaves out each member that is still just what the input holds."""

    def __init__(self, path: Path, places: Places) -> None:
        super().__init__(path)
        self._path, self._places = path, places
        self._loans: list[tuple[int, ...]] = []
        self._at = self._lent = 0

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        kept: list[Bytes] = []
        positions = encoded.batch[POSITION][start:stop].to_pylist()
        for position, pieces in zip(positions, encoded.payload[start:stop], strict=True):
            place = self._places.get(position)
            for piece in pieces:
                if place and len(piece) == place.length and crc32(piece) == place.crc:
                    self._loans.append((self._at, self._lent, *place))
                    self._lent += place.length
                else:
                    kept.append(piece)
                self._at += len(piece)
        self.append([b"".join(kept)])

    def close(self) -> None:
        super().close()
        end = (self._at, self._lent, 0, 0, 0)
        _loans_file(self._path).write_bytes(np.array([*self._loans, end], LOAN).tobytes())


class ChunkReader:
    """Reads ranges of tars, which start and end between samples, as if the tars were whole."""

    def __init__(self) -> None:
        self._loans: dict[Path, NDArray[Any]] = {}

    def read(self, chunk: DataFile, offset: int, length: int) -> Iterator[Bytes]:
        with chunk.path.open("rb", buffering=min(length, 1 << 16)) as own:
            if chunk.lender is None:
                own.seek(offset)
                yield from blocks(own, length)
                _forget(own, offset, length)
                return
            loans, end = self._loans_of(chunk.path), offset + length
            first, stop = np.searchsorted(loans["at"], [offset, end])
            start = own.seek(offset - loans["lent"][first])
            with open(chunk.lender, "rb", buffering=0) as lender:
                for at, lent, place, size, crc in loans[first:stop].tolist():
                    yield from blocks(own, at - lent - start)
                    yield _borrow(lender.fileno(), place, size, crc, chunk.lender)
                    start = at - lent
                lent = loans["lent"][stop] - loans["lent"][first]
                _forget(lender, int(loans["offset"][first]), int(lent))
            yield from blocks(own, end - loans["lent"][stop] - start)

    def _loans_of(self, path: Path) -> NDArray[Any]:
        if path not in self._loans:
            self._loans[path] = np.fromfile(_loans_file(path), LOAN)
        return self._loans[path]


def blocks(file: BinaryIO, length: int) -> Iterator[bytes]:
    while length > 0:
        if not (block := file.read(min(length, BLOCK_BYTES))):
            raise OSError(errno.EIO, "A cached tar was cut short during the build")
        length -= len(block)
        yield block


def _forget(file: BinaryIO, offset: int, length: int) -> None:
    if length >= pagecache.WORTHWHILE:
        pagecache.forget(file.fileno(), offset, length)


def _borrow(descriptor: int, offset: int, length: int, crc: int, path: str) -> bytes:
    data = os.pread(descriptor, length, offset)
    if len(data) < length or crc32(data) != crc:
        raise BuildError(
            f"{path} is no longer what it was when it was converted, at byte {offset:,}. If it "
            "was changed on purpose, `touch` it; then run the same command again."
        )
    return data
