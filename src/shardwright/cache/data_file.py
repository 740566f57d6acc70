"""A data file in the cache. Standard library only."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shardwright.base.files import link_or_copy
from shardwright.base.pagecache import write_behind


@dataclass(frozen=True)
class DataFile:
    path: Path
    samples: int
    bytes: int
    sha256: str | None
    """None for a short file that only ever gets merged, and so was not worth hashing."""
    vectors: "DataFile | None" = None
    """The file with one row of vectors for each row of this one."""
    lender: str | None = None
    """The input that holds what this file leaves out: see `loans.py`."""

    @classmethod
    def from_facts(
        cls,
        folder: Path,
        facts: dict[str, Any],
        vectors: "DataFile | None" = None,
        input_path: str | None = None,
    ) -> "DataFile":
        path, lender = folder / facts["file"], input_path if facts.get("borrows") else None
        return cls(path, facts["samples"], facts["bytes"], facts["sha256"], vectors, lender)

    def link(self, folder: Path, file: str) -> dict[str, Any]:
        """Put it at `folder/file`, and return its entry for the manifest."""
        link_or_copy(self.path, folder / file)
        return {"file": file, "samples": self.samples, "bytes": self.bytes, "sha256": self.sha256}


def file_facts(path: Path, samples: int, checksum: str | None) -> dict[str, Any]:
    """What a cache entry records about a data file, once that is finished."""
    write_behind(path)
    return {"file": path.name, "samples": samples, "bytes": path.stat().st_size, "sha256": checksum}
