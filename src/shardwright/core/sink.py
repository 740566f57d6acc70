"""Writes a file in one pass: checksums on the way through, and past the page cache if allowed.

Filling the page cache is slower than the disk on many machines, and pushes the inputs out of it.
"""

import errno
import fcntl
import functools
import hashlib
import mmap
import os
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from deflate import crc32
from isal.isal_zlib import crc32_combine
from xxhash import xxh3_128

from shardwright.storage.cache.data_file import FileInfo
from shardwright.util.files import READ_BYTES, sync_descriptor

BLOCK_BYTES = 8 << 20
BLOCKS = 6
"""So many may be on their way, since a disk is quick and slow by turns."""
SYNCED_BYTES = 16 << 20
"""A larger file is synced at its end, and on the way whenever it has grown by more than this."""
DIRECT = getattr(os, "O_DIRECT", 0)

Bytes = bytes | bytearray | memoryview


class Sink:
    """Fills one page-aligned block while others are hashed and stored. To Arrow it is a file."""

    closed = False

    def __init__(self, path: Path, sha256: bool = True) -> None:
        """Create the file. Only with `sha256` can it be published."""
        self._path = path
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        self._close = weakref.finalize(self, os.close, self._descriptor)
        self._block = _empty_block()
        self._busy: deque[tuple[mmap.mmap, list[Future[None]]]] = deque()
        """The blocks that were handed over, each with its hashing and its storing."""
        self._publishable = sha256
        self._checksum = hashlib.sha256() if sha256 else xxh3_128()
        self._crc32 = self._bytes = 0
        self._syncing: Future[None] | None = None
        self._synced_bytes = 0

    def write(self, data: Bytes) -> None:
        self._crc32 = crc32(data, self._crc32)
        self._put(data)

    def writelines(self, pieces: Iterable[Bytes]) -> int:
        """Write the pieces, and return their CRC. No byte is summed twice for that."""
        crc = length = 0
        for piece in pieces:
            crc = crc32(piece, crc)
            length += self._put(piece)
        self._crc32 = crc32_combine(self._crc32, crc, length)
        return crc

    def _put(self, data: Bytes) -> int:
        try:
            return self._block.write(data)
        except ValueError:  # it does not fit, and nothing of it was taken
            whole = rest = memoryview(data).cast("B")
            while len(rest) > (room := len(self._block) - self._block.tell()):
                self._block.write(rest[:room])
                self._hand_over()
                rest = rest[room:]
            self._block.write(rest)
            return len(whole)

    def finish(self, **beside: FileInfo) -> FileInfo:
        """Write the rest, close the file, and return its size and checksums.

        A small file is not synced: many of them would wait long for the disk.
        Publishing syncs those, and their CRC tells if a power cut took them from the cache.
        """
        rest, offset = self._take_block()
        while self._busy:
            self._free_oldest()
        self._checksum.update(rest)
        if offset:
            self._hasher.shutdown()
            self._storers.shutdown()
            self._check_last_sync()
            direct = len(rest) - len(rest) % mmap.PAGESIZE  # only whole pages can go that way
            self._store(rest[:direct], offset)
            self._set_direct(False)
            rest, offset = rest[direct:], offset + direct
        self._store(rest, offset)
        if self._bytes > SYNCED_BYTES:
            self._sync()
        self._close()
        _spare_blocks(len(self._block)).append(self._block)
        del self._block
        info = FileInfo(
            file=self._path.name, bytes=self._bytes, crc32=self._crc32, sha256=None, beside=beside
        )
        if self._publishable:
            info["sha256"] = self._checksum.hexdigest()
        else:
            info["xxh3"] = self._checksum.hexdigest()
        return info

    def _take_block(self) -> tuple[memoryview, int]:
        """Count the current block. Returns what it holds, and its offset in the file."""
        block, offset = memoryview(self._block)[: self._block.tell()], self._bytes
        self._bytes += len(block)
        return block, offset

    def _hand_over(self) -> None:
        block, offset = self._take_block()
        if offset == 0:  # most small files never come here
            self._hasher = ThreadPoolExecutor(1)
            # One syncs. Two write, so the next write waits in the kernel and not for Python's lock.
            self._storers = ThreadPoolExecutor(3)
            self._set_direct(True)
        hashing = self._hasher.submit(self._checksum.update, block)
        storing = self._storers.submit(self._store, block, offset)
        self._busy.append((self._block, [hashing, storing]))
        self._sync_meanwhile()
        while len(self._busy) == BLOCKS or self._oldest_is_done():
            self._free_oldest()
        self._block = _empty_block()

    def _sync_meanwhile(self) -> None:
        """Have the disk catch up while the file is being made, so that `finish` waits little.

        Even direct writes may lie in a cache until a sync, as those of a virtual machine do.
        """
        running = self._syncing is not None and not self._syncing.done()
        if not running and self._bytes - self._synced_bytes > SYNCED_BYTES:
            self._check_last_sync()
            self._syncing, self._synced_bytes = self._storers.submit(self._sync), self._bytes

    def _check_last_sync(self) -> None:
        """Raise if it failed. The system reports that only once, so no later sync would."""
        if self._syncing:
            self._syncing.result()

    def _oldest_is_done(self) -> bool:
        return bool(self._busy) and all(future.done() for future in self._busy[0][1])

    def _free_oldest(self) -> None:
        """Wait until the oldest busy block is hashed and stored."""
        block, work = self._busy.popleft()
        for future in work:
            future.result()
        _spare_blocks(len(block)).append(block)

    def _store(self, data: memoryview, offset: int) -> None:
        with self._naming_errors():
            while data:
                written = self._write_some(data, offset)
                data, offset = data[written:], offset + written

    def _sync(self) -> None:
        with self._naming_errors():
            sync_descriptor(self._descriptor)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def _write_some(self, data: memoryview, offset: int) -> int:
        try:
            return os.pwrite(self._descriptor, data, offset)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
        self._set_direct(False)  # some file systems take the flag, and then refuse the write
        return os.pwrite(self._descriptor, data, offset)

    def _set_direct(self, direct: bool) -> None:
        with suppress(OSError):
            fcntl.fcntl(self._descriptor, fcntl.F_SETFL, DIRECT if direct else 0)


@functools.cache
def _spare_blocks(size: int) -> list[mmap.mmap]:
    """Blocks to use again. Fresh memory costs more than a small file does."""
    return []


def _empty_block() -> mmap.mmap:
    try:
        block = _spare_blocks(BLOCK_BYTES).pop()
    except IndexError:
        block = mmap.mmap(-1, BLOCK_BYTES, mmap.MAP_PRIVATE)
        # A disk takes huge pages a third faster, as one request then holds a whole block.
        with suppress(AttributeError, OSError):  # only Linux has them, and not always
            block.madvise(mmap.MADV_HUGEPAGE)
    block.seek(0)
    return block


def write_file(path: Path, *pieces: Bytes) -> FileInfo:
    """Write a file that is all in memory."""
    sink = Sink(path)
    sink.writelines(pieces)
    return sink.finish()


def info_of(path: str | Path, sha256: bool = True) -> FileInfo:
    """Checksum a file that is written already, such as by a library that takes only a path."""
    checksum, crc, size = hashlib.sha256() if sha256 else None, 0, 0
    with open(path, "rb", buffering=0) as file:
        while block := file.read(READ_BYTES):
            crc, size = crc32(block, crc), size + len(block)
            if checksum:
                checksum.update(block)
    digest = checksum.hexdigest() if checksum else None
    return FileInfo(file=os.path.basename(path), bytes=size, crc32=crc, sha256=digest, beside={})
