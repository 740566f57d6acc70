"""Files that readers and desktops write in a result. They are no damage, and cause no build."""

import functools
from fnmatch import fnmatch
from pathlib import Path

from shardwright.config.components import output_named
from shardwright.config.registry import OUTPUTS
from shardwright.storage.result.manifest import FileEntry, Manifest

HIDDEN = (".*", "*/.*")


@functools.cache
def _patterns() -> list[str]:
    return [
        *HIDDEN,
        *(pattern for kind in OUTPUTS.usable().values() for pattern in kind.ignored_files),
    ]


def is_ignored(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in _patterns())


def is_rewritten(result: Path, entry: FileEntry, manifest: Manifest) -> bool:
    """Whether a reader or the user has put a usable file in place of one of our index files.

    One that still has our size is held to our checksum, so that corruption shows.
    """
    path = result / entry["file"]
    if not (is_ignored(entry["file"]) and path.is_file()) or path.stat().st_size == entry["bytes"]:
        return False
    output = output_named(manifest["config"]["output"]["format"])
    return output.accepts_rewritten(path, manifest["splits"])
