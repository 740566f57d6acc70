"""Finds the columns of a table that name files."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

from shardwright.cli.scaffold.formats import extension_of
from shardwright.cli.scaffold.pairs import MOST_NAMESAKES, stem_of
from shardwright.cli.scaffold.patterns import common_folder, shared_start
from shardwright.cli.scaffold.sheets import KINDS, Sheet, readings
from shardwright.cli.scaffold.tree import Tree, series
from shardwright.index.join.findings import UNNAMED, counts_rows
from shardwright.util.media import medium_of, split_extension
from shardwright.util.naming import split_named

MOST_SERIES = 100
HEADERLESS = {"columns", "line"}
KEY_WORDS = re.compile(r"file|path|name|image|img|audio|video|id", re.IGNORECASE)


@dataclass(frozen=True)
class Key:
    """A column that names files."""

    column: str
    found: dict[str, str]
    """The file of each value that has one."""
    is_path: bool
    """Whether the values have extensions, and so are no mere ids."""
    is_counter: bool
    needs_rows: bool
    """Whether only `load` can follow it: it holds lists, empty cells or unpadded numbers."""

    def merit(self) -> tuple[Any, ...]:
        named = bool(KEY_WORDS.search(self.column)) and not UNNAMED.fullmatch(self.column)
        return len(self.found), self.is_path, not self.is_counter, named

    def strip(self) -> str:
        """The start of the values that the files' paths lack."""
        starts = Counter(_unshared(value, path)[0] for value, path in self.found.items())
        return starts.most_common(1)[0][0]

    def template(self) -> str | None:
        """For `load`, if one leads to nearly all the files."""
        forms: Counter[str] = Counter()
        for value, path in self.found.items():
            start, folder = _unshared(value, path)
            ending = (
                ""
                if path.endswith(os.path.basename(value))
                else path[len(split_extension(path)[0]) :]
            )
            if os.path.isabs(value) and os.path.abspath(path) == value:
                folder = os.path.join(common_folder(list(self.found.values())), "")
                forms[f"{folder}{{{self.column}}}"] += 1
            elif start or (ending and self.is_path):
                part = "stem" if ending else "name"
                forms[os.path.join(os.path.dirname(path), f"{{{self.column}.{part}}}{ending}")] += 1
            else:
                digits = f":0{len(stem_of(path))}" if self.needs_rows and not self.is_path else ""
                forms[f"{folder}{{{self.column}{digits}}}{ending}"] += 1
        form, count = forms.most_common(1)[0]
        return form if count >= 0.9 * len(self.found) else None


@dataclass(frozen=True)
class Candidate:
    """Files of rows that name media. The first was read, and the others are named like it."""

    paths: list[str]
    sheet: Sheet
    keys: list[Key]
    """The likeliest first."""

    @property
    def reading(self) -> tuple[dict[str, Any], str]:
        return self.sheet.settings, self.keys[0].column


def texts_in(cells: list[Any]) -> list[str]:
    """All that could be names of files, those in lists too."""
    items = (item for cell in cells for item in (cell if isinstance(cell, list) else [cell]))
    return [str(item).strip().replace("\\", "/") for item in items if type(item) in (str, int)]


def _bare(path: str) -> str:
    path = normalize("NFC", path)
    stem, extension = split_extension(path)
    return stem if medium_of(extension) or extension == "txt" else path


def _unshared(value: str, path: str) -> tuple[str, str]:
    """The folders of each, before the ending that they share."""
    one, other = (text.split("/")[:-1] for text in (value.removeprefix("./"), path))
    while one and other and one[-1] == other[-1]:
        del one[-1], other[-1]
    return "".join(f"{part}/" for part in one), "".join(f"{part}/" for part in other)


class Finder:
    def __init__(self, media: Iterable[str]) -> None:
        self._paths: dict[str, list[str]] = defaultdict(list)
        for path in media:
            self._paths[_bare(os.path.basename(path))].append(path)
        lengths = {len(name) if name.isdecimal() else None for name in self._paths}
        self._digits = lengths.pop() if len(lengths) == 1 else None
        """Where all names are numbers of one length, which a table may give without zeros."""

    def keys(self, sheet: Sheet) -> list[Key]:
        found = [key for column in sheet.columns if (key := self._key(sheet, column, 0))]
        if not found and self._digits is not None:
            for column in filter(KEY_WORDS.search, sheet.columns):
                if key := self._key(sheet, column, self._digits):
                    found.append(replace(key, needs_rows=True))
        return sorted(found, key=Key.merit, reverse=True)

    def _key(self, sheet: Sheet, column: str, digits: int) -> Key | None:
        cells = sheet.columns[column]
        texts = texts_in(cells)
        values = set(filter(None, texts))
        found = {
            value: path
            for value in sorted(values)
            if (path := self._path(value.zfill(digits), sheet.path))
        }
        is_path = all(medium_of(split_extension(value)[1]) for value in found)
        listed = any(isinstance(cell, list) for cell in cells)
        if not found or (listed and not is_path):
            return None
        if not is_path and 2 * len(found) < min(len(values), len(self._paths)):
            return None  # it meets a few by chance
        numbers = not is_path and all(map(str.isdigit, found))
        if numbers and 2 * len(found) < min(len(cells), len(self._paths)):
            return None  # as class numbers do
        has_empty = any(cell in (None, "") for cell in cells)
        return Key(column, found, is_path, counts_rows(texts), is_path and (listed or has_empty))

    def _path(self, value: str, table: str) -> str | None:
        """Of files with that name, the one that fits best, and then lies nearest to the table."""

        def fit(path: str) -> tuple[Any, ...]:
            near = len(shared_start([path.split("/"), table.split("/")]))
            alike = split_named(os.path.dirname(path)) == split_named(table)
            return (
                -len(_unshared(value, path)[0]),
                path.endswith(os.path.basename(value)),
                near,
                alike,
            )

        paths = self._paths.get(_bare(os.path.basename(value)), [])
        if len(paths) > 1:
            ending, beside = _bare(value.removeprefix("./")), os.path.dirname(table)
            paths = [path for path in paths if ending in path] or paths
            paths = ([path for path in paths if path.startswith(beside)] or paths)[:MOST_NAMESAKES]
        return max(paths, key=fit) if len(paths) > 1 else next(iter(paths), None)


def find_candidates(
    tree: Tree, paths: Iterable[str], media: list[str], warnings: list[str]
) -> list[Candidate]:
    """Among `paths`, the files of rows that name some of `media`."""
    alike: dict[tuple[Any, ...], list[str]] = defaultdict(list)
    for path in paths:
        if extension_of(path) in KINDS and "submission" not in os.path.basename(path).lower():
            alike[series(os.path.basename(path)), split_named(path), path.count("/")].append(path)
    groups = sorted(alike.values(), key=lambda own: (own[0].count("/"), len(own)))[:MOST_SERIES]
    finder, local = Finder(media), tree.local(own[0] for own in groups)
    return [
        candidate
        for own in groups
        if own[0] in local
        for candidate in _best_readings(own, local[own[0]], finder, warnings)
    ]


def _best_readings(
    paths: list[str], local: str, finder: Finder, warnings: list[str]
) -> list[Candidate]:
    """Those that name the most files. A header that names one is data."""
    sheets = readings(paths[0], local, warnings)
    found = [Candidate(paths, sheet, keys) for sheet in sheets if (keys := finder.keys(sheet))]
    best = max((candidate.keys[0].merit()[:2] for candidate in found), default=None)
    found = [candidate for candidate in found if candidate.keys[0].merit()[:2] == best]
    return found if found and found[0].sheet.settings.keys() & HEADERLESS else found[:1]


def with_names(candidate: Candidate, classes: set[str]) -> Candidate:
    """Columns that have no header are named for what they hold."""
    sheet, names = candidate.sheet, {candidate.keys[0].column: "file"}
    if not sheet.settings.keys() & HEADERLESS:
        return candidate
    for column, cells in sheet.columns.items():
        if column not in names and "label" not in names.values() and set(cells) <= classes:
            names[column] = "label"
        elif (
            column not in names
            and "text" not in names.values()
            and any(" " in c.strip() for c in cells)
        ):
            names[column] = "text"
    renamed = {column: names.get(column, column) for column in sheet.columns}
    settings = dict(sheet.settings)
    if "line" in settings:
        settings["line"] = settings["line"].format_map(
            {old: f"{{{new}}}" for old, new in renamed.items()}
        )
    else:
        settings["columns"] = list(renamed.values())
    columns = {renamed[column]: cells for column, cells in sheet.columns.items()}
    keys = [replace(key, column=renamed[key.column]) for key in candidate.keys]
    return Candidate(candidate.paths, replace(sheet, settings=settings, columns=columns), keys)
