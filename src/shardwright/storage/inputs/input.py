"""What an input is: a named set of files, usually one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypedDict

from shardwright.config.source import SplitDetail
from shardwright.storage.result.manifest import ShardEntry
from shardwright.util.errors import BuildError, public_url
from shardwright.util.files import change_marks, digest

FileJson = tuple[str, str, int, str | None, str | None, bool, str | None]


class ShardUse(TypedDict):
    """One use of another dataset's shard as an input."""

    dataset: str
    folder: str
    shard: ShardEntry
    copy: int
    """How many uses came before."""
    share: float
    """The share of the shard's samples that is taken."""


InputJson = tuple[str, str, Sequence[FileJson], bool, str | None, SplitDetail, ShardUse | None]


def local_version(path: str, status: os.stat_result) -> str:
    return "-".join(map(str, change_marks(path, status)))


class File(NamedTuple):
    """One local file or remote object, as it was listed."""

    name: str
    """The path below the glob's fixed prefix."""
    path: str
    """Where to open it. For a remote object, that is its copy in the cache."""
    size: int
    version: str | None
    """Changes with the content: see `local_version`, or a store's ETag. None if never read."""
    url: str | None = None
    """It may hold a password or a token, so messages give `origin`."""
    readable: bool = True
    commit: str | None = None
    """On a hub, the commit to fetch it from. Another with the same file converts nothing."""

    @property
    def address(self) -> str:
        """Its URL or path, as the config names it."""
        return self.url or self.path

    @property
    def origin(self) -> str:
        """Its address, fit to be shown or stored."""
        return public_url(self.url) if self.url else self.path

    def is_as_listed(self) -> bool:
        """Whether a local file still has its size and version."""
        try:
            status = os.stat(self.path)
        except OSError:
            return False
        return (status.st_size, local_version(self.path, status)) == (self.size, self.version)

    def name_only(self) -> "File":
        """A copy for a file that is counted and never read, so neither fetched nor watched."""
        return File(self.name, self.origin, size=0, version=None)


@dataclass(frozen=True)
class Input:
    """What is converted as a unit."""

    name: str
    split: str
    files: tuple[File, ...]
    loose: bool = False
    """Whether we gathered it from files that are samples: a position is then one of `files`."""
    content: str | None = None
    """A digest of what it holds, where that is known. Its paths and times then do not count."""
    detail: SplitDetail = field(default_factory=lambda: SplitDetail())
    upstream: ShardUse | None = None

    @property
    def path(self) -> str:
        return self.files[0].path

    @property
    def origin(self) -> str:
        return self.files[0].origin

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @cached_property
    def identity(self) -> str:
        """A hash that changes whenever the content may have."""
        files = [(f.name, f.address, f.size, f.version, f.readable) for f in self.files]
        return digest(self.name, self.content or ([files, self.detail] if self.detail else files))

    def to_json(self) -> InputJson:
        return (
            self.name,
            self.split,
            self.files,
            self.loose,
            self.content,
            self.detail,
            self.upstream,
        )

    @classmethod
    def from_json(cls, value: InputJson) -> "Input":
        name, split, files, loose, content, detail, upstream = value
        return cls(
            name, split, tuple(File(*file) for file in files), loose, content, detail, upstream
        )

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Fail if a file is not as it was listed, before or after the block.

        That outranks any error from reading it, unless its content is known: checksums then tell
        more.
        """
        self.check_unchanged()
        try:
            yield
        except Exception:
            if self.content is None:
                self.check_unchanged()
            raise
        self.check_unchanged()

    def check_unchanged(self) -> None:
        for file in self.files:
            watched = file.url is None and file.version is not None
            if watched and not file.is_as_listed():
                raise BuildError(
                    f"{file.path} changed while it was being read. Is it still being copied? "
                    "Nothing was kept from it; run the same command again when it is complete."
                )
