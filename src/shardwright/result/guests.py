"""Files that readers and desktops write in a result. They are no damage, and cause no build."""

from fnmatch import fnmatch
from typing import get_args

from shardwright.config.outputs import Output
from shardwright.result.manifest import FileEntry

HIDDEN = (".*", "*/.*")
PATTERNS = (*HIDDEN, *(pattern for kind in get_args(Output) for pattern in kind.guests))


def is_guest(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in PATTERNS)


def is_rewritten(entry: FileEntry, size: int | None) -> bool:
    """Whether a reader has put its own in place of an index file that we gave it to start with.
    One that still has our size is held to our checksum, so that rot shows."""
    return size not in (None, entry["bytes"]) and is_guest(entry["file"])
