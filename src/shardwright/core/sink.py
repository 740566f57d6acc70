"""Writes a file in one pass: checksums on the way through, and past the page cache if allowed.

Filling the page cache is slower than the disk on many machines, and pushes the inputs out of it.
"""

import errno
import fcntl
import hashlib
import mmap
import os
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from isal.isal_zlib import crc32, crc32_combine
from xxhash import xxh3_128

from shardwright.storage.cache.data_file import FileInfo
from shardwright.util.files import sync_descriptor

BLOCK_BYTES = 16 << 20
"""A direct write waits for the disk. With 4 MiB, zips took a fifth longer on a virtual one."""
DIRECT = getattr(os, "O_DIRECT", 0)

Bytes = bytes | memoryview


class Sink:
    """Fills one page-aligned block while the other is hashed and stored. To Arrow it is a file."""

    closed = False

    def __init__(
        self, path: Path, sha256: bool = True, watch: Callable[[memoryview], None] | None = None
    ) -> None:
        """Create the file. `watch` is called with each block, so it sees every byte."""
        self._path, self._watch = path, watch
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        self._close = weakref.finalize(self, os.close, self._descriptor)
        self._block = _new_block()
        self._busy: list[Future[None]] = []
        """The hashing and the storing of the spare block."""
        self._publishable = sha256
        self._checksum = hashlib.sha256() if sha256 else xxh3_128()
        self._crc32 = self._bytes = 0
        self._summed = 0
        """How much of the current block `_crc32` covers."""

    def write(self, data: Bytes) -> None:
        rest = memoryview(data).cast("B")
        while self._block.tell() + len(rest) >= len(self._block):
            room = len(self._block) - self._block.tell()
            self._block.write(rest[:room])
            self._hand_over()
            rest = rest[room:]
        self._block.write(rest)

    def writelines(self, pieces: Iterable[Bytes]) -> None:
        for piece in pieces:
            try:
                self._block.write(piece)
            except ValueError:  # it does not fit, and nothing of it was taken
                self.write(piece)

    def crc32(self) -> int:
        """The CRC-32 of all that has been written. No byte is summed twice."""
        end = self._block.tell()
        if end > self._summed:
            self._crc32 = crc32(memoryview(self._block)[self._summed : end], self._crc32)
            self._summed = end
        return self._crc32

    def copy(self, descriptor: int, offset: int, length: int, crc: int = 0) -> int | None:
        """Append a range of another file, and return `crc` continued over it.

        Returns None if that file ends early.
        """
        self.crc32()
        while length:
            if self._summed == len(self._block):
                self._hand_over()
            target = memoryview(self._block)[self._summed : self._summed + length]
            count = os.preadv(descriptor, [target], offset)
            if not count:
                return None
            before, crc = crc, crc32(target[:count], crc)
            # A CRC is linear in the value that it starts from, so one pass yields both.
            self._crc32 = crc32_combine(self._crc32 ^ before, crc, count)
            self._summed += count
            self._block.seek(self._summed)
            offset, length = offset + count, length - count
        return crc

    def finish(self, **beside: FileInfo) -> FileInfo:
        """Write the rest, close the file, and return its size and checksums.

        A file of less than a block is not synced: many of them would wait long for the disk.
        Publishing syncs those, and their CRC tells if a power cut took them from the cache.
        """
        rest = self._take_block()
        if self._busy:
            self._set_direct(False)  # the last block is short
        self._checksum.update(rest)
        self._store(rest, sync=bool(self._busy))
        if self._busy:
            self._threads.shutdown()
        self._close()
        info = FileInfo(
            file=self._path.name, bytes=self._bytes, crc32=self._crc32, sha256=None, beside=beside
        )
        if self._publishable:
            info["sha256"] = self._checksum.hexdigest()
        else:
            info["xxh3"] = self._checksum.hexdigest()
        return info

    def _take_block(self) -> memoryview:
        """Count the current block, and wait until the one before it is done with."""
        block = memoryview(self._block)[: self._block.tell()]
        self._bytes += len(block)
        self.crc32()
        if self._watch:
            self._watch(block)
        for work in self._busy:
            work.result()
        return block

    def _hand_over(self) -> None:
        block = self._take_block()
        if not self._busy:  # most small files never come here
            self._spare, self._threads = _new_block(), ThreadPoolExecutor(2)
            self._set_direct(True)
        tasks = (self._checksum.update, self._store)
        self._busy = [self._threads.submit(task, block) for task in tasks]
        self._block, self._spare = self._spare, self._block
        self._block.seek(0)
        self._summed = 0

    def _store(self, data: memoryview, sync: bool = False) -> None:
        try:
            while data:
                data = data[self._write_some(data) :]
            if sync:
                sync_descriptor(self._descriptor)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def _write_some(self, data: memoryview) -> int:
        try:
            return os.write(self._descriptor, data)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
        self._set_direct(False)  # some file systems take the flag, and then refuse the write
        return os.write(self._descriptor, data)

    def _set_direct(self, direct: bool) -> None:
        with suppress(OSError):
            fcntl.fcntl(self._descriptor, fcntl.F_SETFL, DIRECT if direct else 0)


def _new_block() -> mmap.mmap:
    return mmap.mmap(-1, BLOCK_BYTES, mmap.MAP_PRIVATE)


def write_file(path: Path, *pieces: Bytes) -> FileInfo:
    """Write a file that is all in memory."""
    sink = Sink(path)
    sink.writelines(pieces)
    return sink.finish()


def info_of(path: Path, sha256: bool = True) -> FileInfo:
    """Checksum a file that is written already, such as by a library that takes only a path."""
    checksum, crc, size = hashlib.sha256() if sha256 else None, 0, 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 20):
            crc, size = crc32(block, crc), size + len(block)
            if checksum:
                checksum.update(block)
    digest = checksum.hexdigest() if checksum else None
    return FileInfo(file=path.name, bytes=size, crc32=crc, sha256=digest, beside={})
