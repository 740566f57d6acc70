"""A folder on a disk or in a store, and the few things that publishing does to one."""

import errno
import fcntl
import hashlib
import math
import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from shardwright.util.files import link_or_copy, sync
from shardwright.util.remote_calls import explained, is_url, with_retries

T = TypeVar("T")

RETRY_SECONDS = (1, 4)
"""The pause before each further attempt, on top of those that a store's own library makes."""
RECORDS = ".shardwright"
S3_PART_BYTES, S3_BUFFER_BYTES, S3_MOST_PARTS = 8 << 20, 32 << 20, 10_000
"""The buffer is that of one file's upload."""


class Stat(NamedTuple):
    size: int
    tag: str | None
    """Changes whenever the file is written: an ETag, or else a modification time."""


def open_location(address: str) -> "Location":
    address = address.removeprefix("file://")
    return Bucket(address) if is_url(address) else LocalFolder(address)


class Location(ABC):
    """A folder that holds versions, or is one. Names are relative to it.

    A file appears whole or not at all, or else has another size.
    """

    def __init__(self, address: str) -> None:
        self.address = address.rstrip("/") or "/"

    def __truediv__(self, name: str) -> "Location":
        return open_location(self.of(name))

    def __str__(self) -> str:
        return self.address

    def of(self, name: str) -> str:
        """The path or URL of one of its files."""
        return f"{self.address}/{name}"

    def read(self, name: str) -> bytes | None:
        """A small file, or None if it is absent."""
        with explained("read", self.of(name)), suppress(FileNotFoundError, NotADirectoryError):
            return self._read(name)
        return None

    def _read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    @abstractmethod
    def open(self, name: str) -> BufferedIOBase: ...

    def sha256(self, name: str) -> str:
        with self.open(name) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @abstractmethod
    def stats(self) -> dict[str, Stat]:
        """The size and tag of every file below it."""

    def sizes(self) -> dict[str, int]:
        return {name: stat.size for name, stat in self.stats().items()}

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Make or replace a small file in one step."""

    @abstractmethod
    def write_if(self, name: str, expected: bytes | None, content: bytes) -> bool:
        """Write a small file only if it holds `expected`, or for None is absent.

        Returns whether it now holds `content`.
        """

    @abstractmethod
    def send(self, source: Path, name: str) -> None:
        """Upload or link a local file."""

    @abstractmethod
    def send_if_absent(self, source: Path, name: str) -> bool:
        """As `send`, but return False in place of replacing a file."""

    @abstractmethod
    def copy(self, source: str, name: str) -> None:
        """Copy another of its own files, whose bytes need not travel."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Delete a file, if it exists."""


class LocalFolder(Location):
    """A local folder. Files are hard links where they can be, and synced when a call returns."""

    def open(self, name: str) -> BufferedIOBase:
        return open(self.of(name), "rb")

    def stats(self) -> dict[str, Stat]:
        found = {}
        for root, _, names in os.walk(self.address):
            for path in (os.path.join(root, name) for name in names):
                with suppress(FileNotFoundError):
                    status = os.stat(path)
                    name = path[len(self.address) + 1 :]
                    found[name] = Stat(status.st_size, str(status.st_mtime_ns))
        return dict(sorted(found.items()))

    def write(self, name: str, content: bytes) -> None:
        with self._locked():
            self._put(name, lambda draft: draft.write_bytes(content))

    def write_if(self, name: str, expected: bytes | None, content: bytes) -> bool:
        with self._locked():
            found = self.read(name)
            if found == expected:
                self._put(name, lambda draft: draft.write_bytes(content))
            return found in (expected, content)

    def send(self, source: Path, name: str) -> None:
        self._put(name, lambda draft: link_or_copy(source, draft))

    def send_if_absent(self, source: Path, name: str) -> bool:
        with self._locked():
            if os.path.exists(self.of(name)):
                return False
            self.send(source, name)
            return True

    def copy(self, source: str, name: str) -> None:
        self.send(Path(self.of(source)), name)

    def delete(self, name: str) -> None:
        for path in (Path(self.of(name)), _draft(Path(self.of(name)))):
            path.unlink(missing_ok=True)
        with suppress(OSError):  # up to the first folder that holds something
            for folder in Path(name).parents[:-1]:
                with suppress(FileNotFoundError):
                    os.rmdir(self.of(str(folder)))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the folder's lock, where the file system has locks. A kill releases it."""
        path = Path(self.address, RECORDS, "lock")
        with ExitStack() as stack:
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX)
                path.chmod(0o666)  # for the other users who publish here
            yield

    def _put(self, name: str, make: Callable[[Path], object]) -> None:
        with explained("write", self.of(name)):
            path = Path(self.of(name))
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = _draft(path)
            draft.unlink(missing_ok=True)
            make(draft)
            sync(draft)
            draft.replace(path)
            draft.unlink(missing_ok=True)  # it stays if the two were one file
            for folder in Path(name).parents:
                sync(Path(self.address, folder))


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.shardwright-draft")


class Bucket(Location):
    """A folder on any fsspec file system. `s3fs` sends and copies a large file in parts."""

    def __init__(self, address: str) -> None:
        import fsspec

        super().__init__(address)
        with explained("reach", address):
            self._files, root = fsspec.url_to_fs(self.address, use_listings_cache=False)
        self._root = root.rstrip("/")
        self._is_s3 = "s3" in self._files.protocol

    def open(self, name: str) -> BufferedIOBase:
        return self._files.open(self._path(name), "rb")

    def _read(self, name: str) -> bytes:
        return _retried(self._files.cat_file, self._path(name))

    def stats(self) -> dict[str, Stat]:
        with explained("list", self.address):
            found = _retried(lambda: self._files.find(self._root, detail=True))
        below = len(self._root) + 1
        return {path[below:]: _stat(info) for path, info in found.items() if path[-1] != "/"}

    def write(self, name: str, content: bytes) -> None:
        self._put(name, lambda path: self._files.pipe_file(path, content))

    def write_if(self, name: str, expected: bytes | None, content: bytes) -> bool:
        def attempt(path: str) -> bool:
            """A write whose condition fails is tried again, and then finds the other content."""
            try:
                condition = {"IfMatch": self._files.info(path).get("ETag")}
                found = self._files.cat_file(path)
            except FileNotFoundError:
                condition, found = {"IfNoneMatch": "*"}, None
            if found != expected:
                return bool(found == content)
            try:
                self._files.pipe_file(path, content, **(condition if self._is_s3 else {}))
            except OSError as error:
                if error.errno != errno.ENOSYS:  # an S3 server without conditional writes
                    raise
                self._files.pipe_file(path, content)
            return True

        return self._put(name, attempt)

    def send(self, source: Path, name: str) -> None:
        self._put(name, lambda path: self._upload(source, path, "overwrite"))

    def send_if_absent(self, source: Path, name: str) -> bool:
        def attempt(path: str) -> bool:
            with suppress(FileExistsError):
                self._upload(source, path, "create")
                return True
            return False

        return self._put(name, attempt)

    def _upload(self, source: Path, path: str, mode: str) -> None:
        options = {}
        if self._is_s3:
            part = max(S3_PART_BYTES, math.ceil(source.stat().st_size / S3_MOST_PARTS))
            options = {"chunksize": part, "max_concurrency": max(1, S3_BUFFER_BYTES // part)}
        self._files.put_file(str(source), path, mode=mode, **options)

    def copy(self, source: str, name: str) -> None:
        self._put(name, lambda path: self._files.cp_file(self._path(source), path))

    def delete(self, name: str) -> None:
        with explained("delete", self.of(name)), suppress(FileNotFoundError):
            _retried(self._files.rm_file, self._path(name))

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    def _put(self, name: str, make: Callable[[str], T]) -> T:
        with explained("write", self.of(name)):
            if not self._files.async_impl:  # an object store has no folders, and makes a bucket
                self._files.makedirs(posixpath.dirname(self._path(name)), exist_ok=True)
            return _retried(make, self._path(name))


def _stat(info: dict[str, Any]) -> Stat:
    tag = info.get("ETag") or info.get("etag") or info.get("mtime")
    return Stat(info["size"], str(tag) if tag else None)


def _retried(request: Callable[..., T], *arguments: Any) -> T:
    return with_retries(request, *arguments, pauses=RETRY_SECONDS)
