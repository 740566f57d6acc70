"""Finds the keys of a table: a column is one if its values name the files."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

from shardwright.cli.scaffold.draft import spread
from shardwright.cli.scaffold.patterns import common_folder, shared_start
from shardwright.index.join.findings import UNNAMED, counts_rows
from shardwright.util.media import medium_of, split_extension
from shardwright.util.naming import split_named
from shardwright.util.templates import PLACEHOLDER, Template

TRIED, MOST_NAMESAKES = 32, 50
"""So many rows or samples propose templates, each by so many files."""
KEY_WORDS = re.compile(r"file|path|name|image|img|audio|video|id", re.IGNORECASE)
PADDED = re.compile(r"\{[^{}]*(id|name|file|image)[^{}]*:0\d+\}\.\w+", re.IGNORECASE)
TOKEN = re.compile(r"[^\W\d_]+|[1-9]\d*|0(?!\d)")

Columns = dict[str, list[Any]]


@dataclass(frozen=True)
class Key:
    column: str
    found: dict[str, str]
    """The file of each value that has one."""
    is_path: bool = False
    """Whether the values have extensions, and so are no mere ids."""
    is_counter: bool = False
    needs_rows: bool = False
    """Whether only `load` can follow it, as when it holds lists."""
    spelling: str | None = None
    """The template that leads to the files, where the values are only a part of their names."""

    @property
    def may_be_chance(self) -> bool:
        """Cells may spell names by chance, unless all that they lack is leading zeros."""
        return self.spelling is not None and not PADDED.fullmatch(os.path.basename(self.spelling))

    def merit(self) -> tuple[int, bool, bool, bool]:
        named = bool(KEY_WORDS.search(self.column)) and not UNNAMED.fullmatch(self.column)
        return len(self.found), self.is_path, not self.is_counter, named

    def strip(self) -> str:
        """The start of the values that the files' paths lack."""
        starts = Counter(_unshared(value, path) for value, path in self.found.items())
        return starts.most_common(1)[0][0]

    def template(self) -> str | None:
        """The template for `load`, if one leads to nearly all the files."""
        if self.spelling:
            return self.spelling

        def reached(text: str) -> int:
            if [gap[1] for gap in PLACEHOLDER.finditer(text)] != [self.column]:  # as with braces
                return 0
            template = Template(text)
            return sum(filled(template, {self.column: v}) == p for v, p in self.found.items())

        best = max(dict.fromkeys(self._templates()), key=reached)
        return best if reached(best) >= 0.9 * len(self.found) else None

    def _templates(self) -> Iterator[str]:
        for value, path in spread(list(self.found.items()), TRIED):
            name, stem = os.path.basename(value), split_extension(path)[0]
            parts = {"": value.removeprefix("./"), ".name": name, ".stem": split_extension(name)[0]}
            for part, text in parts.items():
                for ending in ("", path.removeprefix(stem)):
                    if f"/{path}".endswith(f"/{text}{ending}"):
                        yield f"{path.removesuffix(text + ending)}{{{self.column}{part}}}{ending}"
        yield f"{common_folder(list(self.found.values()))}/{{{self.column}}}"  # for absolute paths


def filled(template: Template, row: dict[str, Any]) -> str:
    return os.path.normpath(template.folder + template.fill(row))


def texts_in(cells: list[Any]) -> list[str]:
    """All that could be names of files, those in lists too."""
    items = (item for cell in cells for item in (cell if isinstance(cell, list) else [cell]))
    return [str(item).strip().replace("\\", "/") for item in items if type(item) in (str, int)]


def _bare(path: str) -> str:
    path = normalize("NFC", path)
    stem, extension = split_extension(path)
    return stem if medium_of(extension) or extension == "txt" else path


def _unshared(value: str, path: str) -> str:
    """The value's folders before the ending that it shares with the path."""
    own, other = (text.split("/")[:-1] for text in (value.removeprefix("./"), path))
    while own and other and own[-1] == other[-1]:
        del own[-1], other[-1]
    return "".join(f"{part}/" for part in own)


class KeyFinder:
    def __init__(self, media: list[str]) -> None:
        self._media = media
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in media:
            self._by_name[_bare(os.path.basename(path))].append(path)

    def keys(self, columns: Columns, table: str) -> list[Key]:
        """The columns whose values are names of files, the likeliest first."""
        found = (self._key(name, cells, table) for name, cells in columns.items())
        return sorted(filter(None, found), key=Key.merit, reverse=True)

    def _key(self, column: str, cells: list[Any], table: str) -> Key | None:
        texts = texts_in(cells)
        values = sorted(set(filter(None, texts)))
        found = {value: path for value in values if (path := self._path(value, table))}
        is_path = all(medium_of(split_extension(value)[1]) for value in found)
        # Ids meet a few names by chance, and the numbers of classes do so again and again.
        is_list = list in map(type, cells)
        tries = len(cells) if all(map(str.isdigit, found)) else len(values)
        is_id = 2 * len(found) >= min(tries, len(self._by_name)) and not is_list
        return (
            Key(column, found, is_path, counts_rows(texts), is_list)
            if found and (is_path or is_id)
            else None
        )

    def _path(self, value: str, table: str) -> str | None:
        """Of files with that name, the one that fits best, and then lies nearest to the table."""

        def fit(path: str) -> tuple[int, bool, int, bool]:
            near = len(shared_start([path.split("/"), table.split("/")]))
            alike = split_named(os.path.dirname(path)) == split_named(table)
            return -len(_unshared(value, path)), path.endswith(os.path.basename(value)), near, alike

        paths = self._by_name.get(_bare(os.path.basename(value)), [])
        if len(paths) < 2:
            return next(iter(paths), None)
        ending, beside = _bare(value.removeprefix("./")), os.path.dirname(table)
        paths = [path for path in paths if ending in path] or paths
        paths = [path for path in paths if path.startswith(beside)] or paths
        return max(paths[:MOST_NAMESAKES], key=fit)

    def spelt_keys(self, columns: Columns) -> list[Key]:
        """The key, if cells spell the files' names, as in `{id}_{start:06}_{end:06}.mp4`."""
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        votes = Counter(text for row in spread(rows, TRIED) for text in self._spellings(row))
        keys = []
        for text, _ in votes.most_common(4):
            template = Template(text)
            if columns.keys() >= set(template.columns):
                paths = self._paths.intersection(filled(template, row) for row in rows)
                if len(paths) > 1 and 2 * len(paths) >= min(len(rows), len(self._paths)):
                    keys.append(
                        Key(template.columns[0], {p: p for p in paths}, False, False, True, text)
                    )
        return sorted(keys, key=Key.merit, reverse=True)[:1]

    def _spellings(self, row: dict[str, Any]) -> Iterator[str]:
        """Write the paths that are most like the row with placeholders for its cells."""
        names = sorted(row, key=lambda name: bool(KEY_WORDS.search(name)))
        columns = {str(row[name]): name for name in names if type(row[name]) in (str, int)}
        values = [v for v in columns if re.fullmatch(r"\d+|(?!\d+\.\d+$).{3,100}", v)]
        values.sort(key=len, reverse=True)
        tokens = sorted(set(TOKEN.findall(" ".join(values))))
        near = Counter(path for token in tokens for path in self._by_token.get(token, [])[:1000])
        forms = (rf"(?<!\d)0*({v})(?!\d)" if v.isdigit() else f"({re.escape(v)})" for v in values)
        pattern = "|".join(forms)

        def placeholder(found: re.Match[str]) -> str:
            value = found[found.lastindex or 0]
            width = f":0{len(found[0])}" if found[0] != value else ""
            return f"{{{columns[value]}{width}}}"

        for path, _ in near.most_common(4):
            stem = split_extension(path)[0]
            text = re.sub(pattern, placeholder, stem.removeprefix(self._top))
            if PLACEHOLDER.search(os.path.basename(text)):
                yield self._top + text + path.removeprefix(stem)

    @cached_property
    def _top(self) -> str:
        return f"{common_folder(self._media)}/".removeprefix("./")

    @cached_property
    def _paths(self) -> set[str]:
        return set(self._media)

    @cached_property
    def _by_token(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = defaultdict(list)
        for name, own in self._by_name.items():
            for token in set(TOKEN.findall(name)):
                paths[token] += own
        return paths
