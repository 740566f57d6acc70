"""Lets a job read remote files where they are, by ranges of bytes."""

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from shardwright.storage.inputs.input import File, Input
from shardwright.storage.inputs.remote import check_unchanged, download, read_range
from shardwright.util.errors import BadFile
from shardwright.util.files import scratch_folder
from shardwright.util.opening import StreamedPath


@contextmanager
def streamed(item: Input, scratch: Path, by_ranges: bool) -> Iterator[Input]:
    """Give the input with paths that `open_input` opens, for the length of the block.

    Without `by_ranges` they are real paths, of copies in `scratch`. A failed request or a changed
    object is raised at the end, whatever the reader made of it: neither is a bad file.
    """
    with ExitStack() as stack:
        objects = {file: _RemoteObject(file, scratch, stack) for file in item.files if file.url}
        paths = {file: one.path() if by_ranges else one.copy for file, one in objects.items()}
        files = tuple(file._replace(path=paths.get(file, file.path)) for file in item.files)
        try:
            yield replace(item, files=files)
        except BadFile as error:
            raise BadFile(
                *(line.replace(files[0].path, item.name) for line in error.args)
            ) from None
        finally:
            for one in objects.values():
                one.check()


class _RemoteObject:
    def __init__(self, file: File, scratch: Path, stack: ExitStack) -> None:
        self.file, self._scratch, self._stack = file, scratch, stack
        self._read_by_ranges = self._has_copy = False
        self._failure: Exception | None = None

    def path(self) -> StreamedPath:
        path = StreamedPath(self.file.path)
        path.open = lambda: _Reader(self)
        return path

    @cached_property
    def copy(self) -> str:
        """The path of a download that lasts as long as the input is being read."""
        folder = self._stack.enter_context(scratch_folder(self._scratch))
        self._noting_failure(download, Path(folder))
        self._has_copy = True
        return os.path.join(folder, os.path.basename(self.file.path))

    @cached_property
    def opened_copy(self) -> BinaryIO:
        return self._stack.enter_context(open(self.copy, "rb"))

    def read(self, start: int, stop: int) -> bytes:
        if not self._has_copy:
            self._read_by_ranges = True
            data: bytes | None = self._noting_failure(read_range, start, stop)
            if data is not None:
                return data
        self.opened_copy.seek(start)
        return self.opened_copy.read(stop - start)

    def _noting_failure(self, request: Callable[..., Any], *arguments: Any) -> Any:
        if self._failure:
            raise self._failure
        try:
            return request(self.file, *arguments)
        except Exception as error:
            self._failure = error
            raise

    def check(self) -> None:
        """Fail unless all that was read is of the version that was listed."""
        if self._failure:
            raise self._failure from None
        if self._read_by_ranges and not self._has_copy:  # a download ends with this check
            check_unchanged(self.file)


class _Reader(io.RawIOBase):
    """A remote object as a file, of which each read is a request."""

    def __init__(self, remote: _RemoteObject) -> None:
        self._remote, self._size, self._position = remote, remote.file.size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._remote.opened_copy.fileno()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def read(self, size: int = -1, /) -> bytes:
        start = self._position
        stop = self._size if size < 0 else min(start + size, self._size)
        data = self._remote.read(start, stop) if start < stop else b""
        self._position += len(data)
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, target: Any, /) -> int:
        data = self.read(len(target))
        target[: len(data)] = data
        return len(data)
