"""Lists the installed libraries and their files, without importing any."""

import os
import re
import sys
import sysconfig
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shardwright.util.locations import PACKAGE


class Library(NamedTuple):
    version: str
    listing: str
    """The file that lists its files. An upgrade replaces it."""


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def installed() -> dict[str, Library]:
    """Return the libraries by canonical name. It reads only folder names, so it is quick."""
    found: dict[str, Library] = {}
    for folder in sys.path:
        with suppress(OSError):
            for entry in sorted(os.listdir(folder)):
                if parts := re.fullmatch(r"(.+?)-(.+)\.dist-info", entry):
                    listing = os.path.abspath(f"{folder}/{entry}/RECORD")
                    found.setdefault(canonical(parts[1]), Library(parts[2], listing))
    return found


def versions() -> dict[str, str]:
    return {name: library.version for name, library in installed().items()}


class LibraryFiles:
    """Tells a library's files from the user's."""

    def __init__(self) -> None:
        self.libraries = installed()
        self._owners: dict[str, list[str]] = defaultdict(list)
        for name, library in self.libraries.items():
            site = os.path.dirname(os.path.dirname(library.listing))
            with suppress(OSError):
                lines = Path(library.listing).read_text("utf-8", "replace").splitlines()
                for top in {line.partition(",")[0].partition("/")[0] for line in lines}:
                    self._owners[f"{site}/{top}"].append(name)
        self._standard = sysconfig.get_path("stdlib")

    def owners(self, path: str) -> list[str] | None:
        """Return the libraries that this file or folder may belong to.

        The list is empty for Python's own files and for Shardwright's. None means that the file is
        the user's, as a package installed for editing is.
        """
        folder = path
        while folder:
            if folder in self._owners:
                return self._owners[folder]
            if folder == self._standard and "-packages/" not in path:
                return []
            folder = folder.rpartition("/")[0]
        return [] if Path(path).resolve().is_relative_to(PACKAGE) else None
