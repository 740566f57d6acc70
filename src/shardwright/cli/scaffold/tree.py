"""All the files below some paths, with those in archives as if the archives were folders."""

import glob
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from shardwright.cli.scaffold.formats import format_of
from shardwright.cli.scaffold.paths import series
from shardwright.cli.scaffold.tools import unwanted_folders
from shardwright.formats.files.archives import open_archive
from shardwright.formats.files.members import BadMember, read_member
from shardwright.storage.inputs.globs import natural
from shardwright.util.errors import BadFile, BuildError
from shardwright.util.media import is_junk

ARCHIVES = ("zip", "plain_tar")
OPENED = 20
"""Of archives whose names differ only in their digits."""


def files_below(paths: Sequence[str]) -> list[str]:
    return sorted({file for path in paths for file in _files(path)}, key=natural)


def _files(path: str) -> Iterator[str]:
    matches = [path] if os.path.exists(path) else glob.glob(path, recursive=True)
    if not matches:
        raise BuildError(f"There is no {path}. Give folders, files or globs on this machine.")
    seen = {os.path.realpath(name) for name in ("results", "work")}
    for match in matches:
        inside = not os.path.relpath(match).startswith("..")
        match = os.path.relpath(match) if inside else os.path.abspath(match)
        if os.path.isfile(match):
            yield match
        for root, folders, names in os.walk(match, followlinks=True):
            seen.add(os.path.realpath(root))
            folders[:] = [
                name
                for name in sorted(set(folders) - unwanted_folders(root, folders))
                if name[0] != "." and os.path.realpath(f"{root}/{name}") not in seen
            ]
            found = (os.path.normpath(f"{root}/{name}") for name in names if name[0] != ".")
            yield from (file for file in found if not is_junk(file) and os.path.isfile(file))


class Tree:
    def __init__(self, files: list[str]) -> None:
        self.formats: dict[str, str] = {}
        """Of each file on the disk that has one."""
        self.paths = list(files)
        self._archive_of: dict[str, str] = {}
        self._series: dict[str, list[str]] = defaultdict(list)
        self._folder = tempfile.TemporaryDirectory()
        self._copies: dict[str, str] = {}
        for file in files:
            first = self._series.get(series(file))
            kind = self.formats[first[0]] if first else format_of(file)
            if kind:
                self.formats[file] = kind
            if kind in (*ARCHIVES, "tar"):
                self._series[series(file)].append(file)
            if kind in ARCHIVES and len(self._series[series(file)]) <= OPENED:
                self._open(file)

    def _open(self, archive: str) -> None:
        with suppress(BadFile, PermissionError), open_archive(archive) as members:
            paths = (f"{archive}/{name}" for name in members.names if not is_junk(name))
            found = dict.fromkeys(paths, archive)
            self._archive_of |= found
            self.paths += found

    def archive_of(self, path: str) -> str | None:
        return self._archive_of.get(path)

    def member(self, path: str) -> str:
        return path.removeprefix(f"{self._archive_of[path]}/")

    def container(self, path: str) -> str:
        """The source format that reads the path as a sample."""
        return self.formats[archive] if (archive := self.archive_of(path)) else "folder"

    def on_disk(self, paths: Iterable[str]) -> list[str]:
        """The files, or the archives that hold them, with those like them that were not opened."""
        files = dict.fromkeys(self.archive_of(path) or path for path in paths)
        full = (own for own in self._series.values() if own[OPENED:] and own[OPENED - 1] in files)
        return [*files, *(file for own in full for file in own[OPENED:])]

    def local(self, paths: Iterable[str]) -> dict[str, str]:
        """Where each can be opened. One that cannot be unpacked is left out."""
        paths = list(paths)
        packed = {path for path in paths if self.archive_of(path) and path not in self._copies}
        for archive in set(map(self._archive_of.__getitem__, packed)):
            with suppress(BadFile, BadMember), open_archive(archive) as members:
                for number, name in enumerate(members.names):
                    if f"{archive}/{name}" in packed:
                        copy = Path(self._folder.name, str(len(self._copies)))
                        copy.write_bytes(read_member(members, number))
                        self._copies[f"{archive}/{name}"] = str(copy)
        return {
            p: self._copies.get(p, p) for p in paths if p in self._copies or not self.archive_of(p)
        }
