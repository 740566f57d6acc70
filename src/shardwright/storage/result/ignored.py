"""Files that readers and desktops write in a result. They are no damage, and cause no build."""

import fnmatch
import functools
import re
from pathlib import Path

from shardwright.config.components import output_named
from shardwright.config.registry import OUTPUTS
from shardwright.storage.result.manifest import FileEntry, Manifest

HIDDEN = (".*", "*/.*")


@functools.cache
def _ignored() -> re.Pattern[str]:
    globs = (glob for kind in OUTPUTS.usable().values() for glob in kind.ignored_files)
    return re.compile("|".join(map(fnmatch.translate, [*HIDDEN, *globs])))


def is_ignored(name: str) -> bool:
    return bool(_ignored().match(name))


def is_rewritten(result: Path, entry: FileEntry, manifest: Manifest) -> bool:
    """Whether a reader or the user has put a usable file in place of one of our index files.

    One that still has our size is held to our checksum, so that corruption shows.
    """
    path = result / entry["file"]
    if not (is_ignored(entry["file"]) and path.is_file()) or path.stat().st_size == entry["bytes"]:
        return False
    output = output_named(manifest["config"]["output"]["format"])
    return output.accepts_rewritten(path, manifest["splits"])
