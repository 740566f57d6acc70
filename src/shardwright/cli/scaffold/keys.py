"""Finds the keys of a table: a column is one if its values name the files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

from shardwright.cli.scaffold.parsers import Head
from shardwright.cli.scaffold.paths import shared_start
from shardwright.index.join.findings import UNNAMED, counts_rows
from shardwright.util.media import medium_of, split_extension
from shardwright.util.naming import split_named

MOST_NAMESAKES = 50
KEY_WORDS = re.compile(r"file|path|name|image|img|audio|video|id", re.IGNORECASE)


@dataclass(frozen=True)
class Key:
    column: str
    found: dict[str, str]
    """The file of each value that has one."""
    is_path: bool
    """Whether the values have extensions, and so are no mere ids."""
    is_counter: bool
    has_lists: bool

    def merit(self) -> tuple[int, bool, bool, bool]:
        named = bool(KEY_WORDS.search(self.column)) and not UNNAMED.fullmatch(self.column)
        return len(self.found), self.is_path, not self.is_counter, named


class KeyFinder:
    def __init__(self, media: list[str]) -> None:
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in media:
            self._by_name[_bare(os.path.basename(path))].append(path)

    def keys(self, head: Head, table: str) -> list[Key]:
        """The columns whose values name files, the likeliest first."""
        keys = []
        for column, cells in head.items():
            texts, has_lists = texts_in(cells), list in map(type, cells)
            values = sorted(set(texts) - {""})
            found = {value: path for value in values if (path := self._path(value, table))}
            is_path = all(medium_of(split_extension(value)[1]) for value in found)
            # Ids meet a few names by chance, and the numbers of classes do so again and again.
            tries = len(cells) if all(map(str.isdigit, found)) else len(values)
            is_id = 2 * len(found) >= min(tries, len(self._by_name)) and not has_lists
            if found and (is_path or is_id):
                keys.append(Key(column, found, is_path, counts_rows(texts), has_lists))
        return sorted(keys, key=Key.merit, reverse=True)

    def _path(self, value: str, table: str) -> str | None:
        """Of files with that name, the one that fits best, and then lies nearest to the table."""

        def fit(path: str) -> tuple[int, bool, int, bool]:
            near = len(shared_start([path.split("/"), table.split("/")]))
            alike = split_named(os.path.dirname(path)) == split_named(table)
            return -len(unshared(value, path)), path.endswith(os.path.basename(value)), near, alike

        paths = self._by_name.get(_bare(os.path.basename(value)), [])
        if len(paths) < 2:
            return next(iter(paths), None)
        ending, beside = _bare(value.removeprefix("./")), os.path.dirname(table)
        paths = [path for path in paths if ending in path] or paths
        paths = [path for path in paths if path.startswith(beside)] or paths
        return max(paths[:MOST_NAMESAKES], key=fit)


def texts_in(cells: Iterable[Any]) -> list[str]:
    """All that could be names of files, those in lists too."""
    items = (item for cell in cells for item in (cell if isinstance(cell, list) else [cell]))
    return [str(item).strip().replace("\\", "/") for item in items if type(item) in (str, int)]


def unshared(value: str, path: str) -> str:
    """The value's folders before the ending that it shares with the path."""
    own, other = (text.split("/")[:-1] for text in (value.removeprefix("./"), path))
    while own and other and own[-1] == other[-1]:
        del own[-1], other[-1]
    return "".join(f"{part}/" for part in own)


def _bare(path: str) -> str:
    stem, extension = split_extension(path)
    return normalize("NFC", stem if medium_of(extension) or extension == "txt" else path)
