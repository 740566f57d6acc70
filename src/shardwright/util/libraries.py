"""Which libraries this Python has, and which files are theirs. Nothing is imported to find out."""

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
    """By canonical name. The names of folders say it all, so this takes a millisecond."""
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


class Owners:
    """Tells a library's files from the user's."""

    def __init__(self) -> None:
        self.libraries = installed()
        self._tops: dict[str, list[str]] = defaultdict(list)
        for name, library in self.libraries.items():
            site = os.path.dirname(os.path.dirname(library.listing))
            with suppress(OSError):
                lines = Path(library.listing).read_text("utf-8", "replace").splitlines()
                for top in {line.partition(",")[0].partition("/")[0] for line in lines}:
                    self._tops[f"{site}/{top}"].append(name)
        self._standard = sysconfig.get_path("stdlib")

    def of(self, path: str) -> list[str] | None:
        """The libraries that this file or folder may belong to: none for Python's own and for
        Shardwright's. None if it is the user's, as a package installed for editing is."""
        place = path
        while place:
            if place in self._tops:
                return self._tops[place]
            if place == self._standard and "-packages/" not in path:
                return []
            place = place.rpartition("/")[0]
        return [] if Path(path).resolve().is_relative_to(PACKAGE) else None
