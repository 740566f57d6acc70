"""A data file in the cache. Standard library only."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NotRequired, TypedDict


class FileInfo(TypedDict):
    """What a cache entry records about a file, once that is finished."""

    file: str
    bytes: int
    crc32: int
    """Tells quickly whether the file is still what was written."""
    sha256: str | None
    """None for a file that cannot be published as it is."""
    xxh3: NotRequired[str]
    """In place of `sha256`: a quicker hash that tells its content from any other."""
    beside: "dict[str, FileInfo]"
    """Further files about the same samples, by names that only their output knows."""


@dataclass(frozen=True)
class DataFile:
    """A chunk or a merged shard, with its checksums."""

    path: Path
    samples: int
    bytes: int
    crc32: int
    sha256: str | None
    beside: Mapping[str, "DataFile"] = field(default_factory=dict)
    origin: str | None = None
    """The input that it was made from, if there was just one."""

    @classmethod
    def from_info(cls, folder: Path, info: FileInfo, samples: int) -> "DataFile":
        beside = {name: cls.from_info(folder, f, samples) for name, f in info["beside"].items()}
        path = folder / info["file"]
        return cls(path, samples, info["bytes"], info["crc32"], info["sha256"], beside)

    def files(self) -> Iterator["DataFile"]:
        """Itself, and all that is beside it."""
        yield self
        for other in self.beside.values():
            yield from other.files()
