"""Proposes tables: sets of files that are parsed in one way."""

import json
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from shardwright.cli.scaffold.formats import extension_of
from shardwright.cli.scaffold.keys import Key, KeyFinder
from shardwright.cli.scaffold.parsers import FORMATS, ROWS, Head, parse
from shardwright.cli.scaffold.paths import BySplit, common_folder, series
from shardwright.cli.scaffold.splits import split_files
from shardwright.cli.scaffold.tree import Tree
from shardwright.config.splits import EVERY_SPLIT
from shardwright.config.table import Table as TableSettings
from shardwright.formats.table.read import TableReader
from shardwright.storage.inputs.input import File, Input
from shardwright.util.errors import BuildError
from shardwright.util.naming import SPLIT_WORD, split_named, words

MOST_SERIES, FEW = 100, 10
NO_TABLE = re.compile(r"readme|licen[cs]e|copying|citation|changelog|submission|spk2utt", re.I)
"""Notes, Kaggle's placeholder labels, and the inverse of Kaldi's `utt2spk`."""


@dataclass(frozen=True, eq=False)
class Table:
    tree: Tree
    files: BySplit
    format: str | None
    settings: dict[str, Any]
    head: Head
    """Of its first file, as `test` may have fewer columns."""
    keys: list[Key] = field(default_factory=list)
    parts: list["Table"] = field(default_factory=list)
    """A table for each numbered series of its files."""

    @property
    def paths(self) -> list[str]:
        return list(chain(*self.files.values()))

    @property
    def splits(self) -> BySplit:
        """Its files as a source has them, for which one split is `train`."""
        return self.files if len(self.files) > 1 else {"train": self.paths}

    @property
    def key(self) -> str | None:
        return self.keys[0].column if self.keys else None

    @property
    def has_header(self) -> bool:
        return not self.settings.keys() & {"columns", "line"}

    @cached_property
    def first_values(self) -> dict[str, set[str]]:
        return {name: distinct(cells) for name, cells in self.head.items()}

    def shares_rows(self, other: "Table") -> bool:
        """Whether the two are readings of the same rows. A JSON file may hold several tables."""
        fields = {table.settings.get("field") for table in (self, other)}
        files = [{part.paths[0] for part in table.parts or [table]} for table in (self, other)]
        return bool(files[0] & files[1]) and (len(fields) == 1 or None in fields)

    def rows(self, names: list[str], paths: list[str] | None = None) -> Iterator[tuple[Any, ...]]:
        """Yield those cells of all rows. The trial tells of a file that cannot be read."""
        key = next((name for name in (*names, *self.head) if self.first_values.get(name)), names[0])
        settings = TableSettings.model_validate({"files": "*", "key": key, **self.settings})
        for path, local in self.tree.local(paths or self.paths).items():
            file = Input(path, "", (File(path, local, 0, None, path),))
            with tempfile.TemporaryDirectory() as scratch, suppress(BuildError, KeyError):
                contents = TableReader(settings, set(names), Path(scratch)).read([file])
                for _, batch in contents.batches:
                    own = (batch[contents.key if n == key else n].to_pylist() for n in names)
                    yield from zip(*own, strict=True)


def distinct(cells: Iterable[Any]) -> set[str]:
    """The texts and whole numbers among the cells, as a join compares them."""
    return {str(cell).strip() for cell in cells if type(cell) in (str, int)} - {""}


def propose_tables(
    tree: Tree, paths: list[str], media: list[str], classes: Collection[str]
) -> tuple[list[Table], list[str]]:
    """Find the tables among `paths`, those that name the most `media` first.

    Several may be readings of one file. Also return a `check:` for each file that is unreadable.
    """
    groups, finder, parts, checks = _series(tree, paths), KeyFinder(media), [], []
    local = tree.local(group[0] for group in groups)
    for group in (group for group in groups if group[0] in local):
        path = group[0]
        try:
            ways = [Table(tree, {EVERY_SPLIT: group}, *way) for way in parse(path, local[path])]
            parts += _best([replace(way, keys=finder.keys(way.head, path)) for way in ways])
        except (BuildError, PermissionError) as error:
            if extension_of(path):
                checks.append(f"Cannot read {path}: {error}. If it is a table, mend it.")

    tables, top = [], common_folder(media)
    for own in _group(parts):
        own = own if own[0].has_header else _name_columns(own, classes)
        paths = [path for part in own for path in part.paths]
        files = split_files(paths, common_folder([f"{top}/", *paths]))
        if len(files) < 2 and sum(map(len, files.values())) < len(paths):
            files = {EVERY_SPLIT: paths}
        first = next(part for part in own if next(iter(files.values()))[0] in part.paths)
        tables.append(replace(first, files=files, parts=own))

    def merit(table: Table) -> tuple[bool, int]:
        named = sum(len(p.keys[0].found) * len(p.paths) for p in table.parts if p.keys)
        return len(table.files) > 1, named

    return sorted(tables, key=merit, reverse=True), checks


def _series(tree: Tree, paths: list[str]) -> list[list[str]]:
    """Group the files that may be tables, so that the first of a group stands for all."""
    alike: dict[object, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        name, extension = os.path.basename(path), extension_of(path)
        is_text = extension in FORMATS and (extension or path not in tree.formats)
        if is_text and not NO_TABLE.search(name):
            alike[series(name), split_named(path), path.count("/")][series(path)].append(path)
    groups: list[list[str]] = []
    for folders in alike.values():
        groups += folders.values() if len(folders) < FEW else [list(chain(*folders.values()))]
    groups.sort(key=lambda own: (own[0].count("/"), len(own), len(os.path.basename(own[0]))))
    return groups[:MOST_SERIES]


def _best(ways: list[Table]) -> list[Table]:
    """Keep the ways to parse a file that name the most files. A header that names one is data."""
    merits = [way.keys[0].merit()[:2] if way.keys else (0, False) for way in ways]
    best = [way for way, merit in zip(ways, merits, strict=True) if merit == max(merits)]
    if not best or not best[0].keys:
        return best
    if best[0].has_header:
        return [best[0], *(way for way in ways if "field" in way.settings and way is not best[0])]
    # Spaces may part cells or words, which the table's other files can decide.
    has_delimiter = best[0].settings.get("delimiter", " ") != " " and len(best[0].head) > 1
    return best[:1] if has_delimiter else best


def _group(parts: list[Table]) -> Iterator[list[Table]]:
    """Files are one table if they have the same columns, or divide the samples between them."""
    alike: dict[tuple[str, str | None, object], list[Table]] = defaultdict(list)
    for part in parts:
        shape = frozenset(part.head) if part.has_header else _topic(part)
        alike[str(part.settings), part.key, shape].append(part)
    for (way, key, _), own in alike.items():
        for (other_way, other_key, _), others in alike.items():
            if key and (other_way, other_key) == (way, key) and _are_disjoint(own, others):
                own = own + others
        yield own


def _are_disjoint(*sides: list[Table]) -> bool:
    files = [{path for part in side for path in part.keys[0].found.values()} for side in sides]
    splits = [{split_named(part.paths[0]) for part in side} for side in sides]
    are_whole = all(len(p.paths) == 1 and len(p.head[p.key or ""]) < ROWS for p in chain(*sides))
    return not files[0] & files[1] and (are_whole or not splits[0] & splits[1])


def _topic(table: Table) -> str:
    """What a file's name says besides its split, as `labels` in `train_labels.txt`."""
    name = os.path.basename(table.paths[0]).partition(".")[0]
    return "_".join(word for word in words(name) if not SPLIT_WORD.fullmatch(word))


def _name_columns(parts: list[Table], classes: Collection[str]) -> list[Table]:
    """Name columns that have no header for what they hold, or after their file."""
    first, names = parts[0], dict[str, str]()
    for column, cells in first.head.items():
        fits = {
            "file": column == first.key,
            "id": column == "column_1",
            "label": set(cells) <= set(classes),
            "text": any(" " in cell.strip() for cell in cells),
        }
        offers = [*filter(fits.get, fits), _topic(first) if len(first.head) == 2 else ""]
        names[column] = next((n for n in offers if n and n not in names.values()), column)
    settings = json.loads(re.sub(r"column_\d+", lambda m: names[m[0]], json.dumps(first.settings)))
    return [
        replace(
            part,
            settings=settings,
            head={names[column]: cells for column, cells in part.head.items()},
            keys=[replace(key, column=names[key.column]) for key in part.keys],
        )
        for part in parts
    ]
