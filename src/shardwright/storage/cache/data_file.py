"""A data file in the cache. Standard library only."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict


class FileInfo(TypedDict):
    """What a cache entry records about a file, once that is finished."""

    file: str
    bytes: int
    crc32: int
    """Tells quickly whether the file is still what was written."""
    sha256: str | None
    """None for a file that cannot be published as it is."""
    xxh3: NotRequired[str]
    """In place of `sha256`: a quicker hash that tells its samples from any others."""
    beside: "dict[str, FileInfo]"
    """Further files about the same samples, by names that only their output knows."""


class DataFile(NamedTuple):
    """A chunk or a merged shard, with its checksums."""

    location: str
    """Its path as text. A build has thousands of these, and a `Path` is slow to make."""
    samples: int
    bytes: int
    crc32: int
    sha256: str | None
    beside: Mapping[str, "DataFile"]
    origin: str | None = None
    """The input that it was made from, if there was just one."""

    @classmethod
    def from_info(
        cls, folder: str | Path, info: FileInfo, samples: int, origin: str | None = None
    ) -> "DataFile":
        beside = {name: cls.from_info(folder, f, samples) for name, f in info["beside"].items()}
        location = f"{folder}/{info['file']}"
        return cls(location, samples, info["bytes"], info["crc32"], info["sha256"], beside, origin)

    @property
    def path(self) -> Path:
        return Path(self.location)

    def files(self) -> Iterator["DataFile"]:
        """Itself, and all that is beside it."""
        yield self
        for other in self.beside.values():
            yield from other.files()
