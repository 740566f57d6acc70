"""A folder on a disk or in a store, and the few things that publishing does to one."""

import os
import posixpath
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Any, TypeVar

from shardwright.base.files import link_or_copy, sha256_file, stamps, sync
from shardwright.base.remote_calls import explained, is_url, patiently

T = TypeVar("T")

RETRY_SECONDS = (1, 4)
"""The pause before each further attempt, on top of those that a store's own library makes."""


def open_place(address: str) -> "Place":
    address = address.removeprefix("file://")
    return Bucket(address) if is_url(address) else Folder(address)


class Place(ABC):
    """Names are relative to it. A file appears whole or not at all, or else has another size."""

    def __init__(self, address: str) -> None:
        self.address = address.rstrip("/") or "/"

    def __truediv__(self, name: str) -> "Place":
        return open_place(self.of(name))

    def __str__(self) -> str:
        return self.address

    def of(self, name: str) -> str:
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

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """Of every file below it."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Make or replace a small file in one step."""

    @abstractmethod
    def send(self, source: Path, name: str) -> None: ...

    @abstractmethod
    def copy(self, source: str, name: str) -> None:
        """From another of its own files, whose bytes need not travel."""

    def has_rotted(self, name: str, twin: Path, sha256: str) -> bool:
        """Whether it is known to differ from the result's file that it was once equal to."""
        return False

    @abstractmethod
    def delete(self, name: str) -> None:
        """If it exists."""


class Folder(Place):
    """Files are hard links where they can be, and on the disk when a call returns."""

    def open(self, name: str) -> BufferedIOBase:
        return open(self.of(name), "rb")

    def sizes(self) -> dict[str, int]:
        return {name: was[0] for name, was in stamps(Path(self.address)).items() if was}

    def write(self, name: str, content: bytes) -> None:
        self._put(name, lambda draft: draft.write_bytes(content))

    def send(self, source: Path, name: str) -> None:
        self._put(name, lambda draft: link_or_copy(source, draft))

    def copy(self, source: str, name: str) -> None:
        self.send(Path(self.of(source)), name)

    def has_rotted(self, name: str, twin: Path, sha256: str) -> bool:
        """Linked files share their damage, and a build cures only the result's, by making it anew.
        So a file is read when it could be a link to its twin, and is not."""
        ours, theirs = os.stat(self.of(name)), twin.stat()
        parted = ours.st_dev == theirs.st_dev and ours.st_ino != theirs.st_ino
        return parted and sha256_file(Path(self.of(name))) != sha256

    def delete(self, name: str) -> None:
        for path in (Path(self.of(name)), _draft(Path(self.of(name)))):
            path.unlink(missing_ok=True)
        with suppress(OSError):  # up to the first folder that holds something
            for folder in Path(name).parents[:-1]:
                with suppress(FileNotFoundError):
                    os.rmdir(self.of(str(folder)))

    def _put(self, name: str, make: Callable[[Path], object]) -> None:
        with explained("write", self.of(name)):
            (path := Path(self.of(name))).parent.mkdir(parents=True, exist_ok=True)
            (draft := _draft(path)).unlink(missing_ok=True)
            make(draft)
            sync(draft)
            draft.replace(path)
            draft.unlink(missing_ok=True)  # it stays if the two were one file
            for folder in Path(name).parents:
                sync(Path(self.address, folder))


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.shardwright-draft")


class Bucket(Place):
    """Any file system of fsspec's. `s3fs` sends and copies a large file in parts."""

    def __init__(self, address: str) -> None:
        import fsspec

        super().__init__(address)
        with explained("reach", address):
            self._files, root = fsspec.url_to_fs(self.address, use_listings_cache=False)
        self._root = root.rstrip("/")

    def open(self, name: str) -> BufferedIOBase:
        return self._files.open(self._path(name), "rb")

    def _read(self, name: str) -> bytes:
        return _retried(self._files.cat_file, self._path(name))

    def sizes(self) -> dict[str, int]:
        with explained("list", self.address):
            found = _retried(lambda: self._files.find(self._root, detail=True))
        below = len(self._root) + 1
        return {path[below:]: info["size"] for path, info in found.items() if path[-1] != "/"}

    def write(self, name: str, content: bytes) -> None:
        self._put(name, lambda path: self._files.pipe_file(path, content))

    def send(self, source: Path, name: str) -> None:
        self._put(name, lambda path: self._files.put_file(str(source), path))

    def copy(self, source: str, name: str) -> None:
        self._put(name, lambda path: self._files.cp_file(self._path(source), path))

    def delete(self, name: str) -> None:
        with explained("delete", self.of(name)), suppress(FileNotFoundError):
            _retried(self._files.rm_file, self._path(name))

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    def _put(self, name: str, make: Callable[[str], object]) -> None:
        with explained("write", self.of(name)):
            if not self._files.async_impl:  # an object store has no folders, and makes a bucket
                self._files.makedirs(posixpath.dirname(self._path(name)), exist_ok=True)
            _retried(make, self._path(name))


def _retried(request: Callable[..., T], *arguments: Any) -> T:
    for seconds in RETRY_SECONDS:
        try:
            return patiently(request, *arguments)
        except (FileNotFoundError, PermissionError, NotImplementedError):
            raise
        except Exception:  # each store has its own
            time.sleep(seconds)
    return patiently(request, *arguments)
