"""Proposes tables: sets of files that are read in one way."""

import json
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from shardwright.cli.scaffold.formats import extension_of
from shardwright.cli.scaffold.keys import KeyFinder
from shardwright.cli.scaffold.patterns import common_folder
from shardwright.cli.scaffold.sheets import KINDS, Sheet, readings
from shardwright.cli.scaffold.splits import by_split
from shardwright.cli.scaffold.tree import Tree, series
from shardwright.config import table as settings
from shardwright.config.splits import EVERY_SPLIT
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
    sheets: list[Sheet]
    files: dict[str, list[str]]
    """By the split that their names give, or for every split."""

    @property
    def paths(self) -> list[str]:
        return [path for own in self.files.values() for path in own]

    @cached_property
    def lead(self) -> Sheet:
        """The sheet whose columns count, as those of `test` may be fewer."""
        return next(sheet for sheet in self.sheets if self.paths[0] in sheet.paths)

    @cached_property
    def first_values(self) -> dict[str, set[str]]:
        """The texts and whole numbers in the first rows of each column."""
        return {name: as_keys(cells) for name, cells in self.lead.columns.items()}

    def merit(self) -> tuple[bool, int]:
        named = sum(len(s.keys[0].found) * len(s.paths) for s in self.sheets if s.keys)
        return len(self.files) > 1, named

    def shares_rows(self, other: "Table") -> bool:
        """Whether the two are readings of the same rows. A JSON file may hold several tables."""
        fields = {table.lead.settings.get("field") for table in (self, other)}
        files = [{sheet.paths[0] for sheet in table.sheets} for table in (self, other)]
        return bool(files[0] & files[1]) and (len(fields) == 1 or None in fields)

    @property
    def shown(self) -> str:
        paths = self.paths
        return ", ".join(paths) if len(paths) <= 3 else f"{len(paths):,} files like {paths[0]}"

    def read(self, names: list[str], paths: list[str] | None = None) -> Iterator[tuple[Any, ...]]:
        """Yield those cells of all rows. The trial tells of a file that cannot be read."""
        plain = (n for n in (*names, *self.lead.columns) if self.first_values.get(n))
        key = next(plain, names[0])
        table = settings.Table.model_validate({"files": "*", "key": key, **self.lead.settings})
        for path, local in self.tree.local(paths or self.paths).items():
            file = Input(path, "", (File(path, local, 0, None, path),))
            with tempfile.TemporaryDirectory() as scratch, suppress(BuildError, KeyError):
                contents = TableReader(table, set(names), Path(scratch)).read([file])
                for _, batch in contents.batches:
                    own = (batch[contents.key if n == key else n].to_pylist() for n in names)
                    yield from zip(*own, strict=True)


def as_keys(cells: Iterable[Any]) -> set[str]:
    return {str(cell).strip() for cell in cells if type(cell) in (str, int)} - {""}


def find_sheets(
    tree: Tree, paths: Iterable[str], media: list[str], checks: list[str]
) -> list[Sheet]:
    """Read the files that may be tables, and keep the readings that name the most `media`."""
    alike: dict[tuple[Any, ...], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        name, extension = os.path.basename(path), extension_of(path)
        if (
            extension in KINDS
            and (extension or path not in tree.formats)
            and not NO_TABLE.search(name)
        ):
            alike[series(name), split_named(path), path.count("/")][series(path)].append(path)
    groups: list[list[str]] = []
    for folders in alike.values():  # of many namesakes, the first stands for all
        groups += folders.values() if len(folders) < FEW else [list(chain(*folders.values()))]
    groups.sort(key=lambda own: (own[0].count("/"), len(own), len(os.path.basename(own[0]))))
    finder, sheets = KeyFinder(media), []
    local = tree.local(own[0] for own in groups[:MOST_SERIES])
    for own in (own for own in groups if own[0] in local):
        try:
            ways = list(readings(own[0], local[own[0]]))
        except (BuildError, PermissionError) as error:
            if extension_of(own[0]):
                checks.append(f"Cannot read {own[0]}: {error}. If it is a table, mend it.")
            continue
        ways = [replace(way, paths=own, keys=finder.keys(way.columns, own[0])) for way in ways]
        if not any(way.keys for way in ways):
            ways = [
                replace(w, keys=finder.spelt_keys(w.columns)) if w.has_header else w for w in ways
            ]
        sheets += _best(ways)
    return sheets


def _best(ways: list[Sheet]) -> list[Sheet]:
    """Keep the readings that name the most files. A header that names one is thus data."""
    merits = [way.keys[0].merit()[:2] if way.keys else (0, False) for way in ways]
    best = [way for way, merit in zip(ways, merits, strict=True) if merit == max(merits)]
    if not best or not best[0].keys:
        return best
    if best[0].has_header:
        return [best[0], *(way for way in ways if "field" in way.settings and way is not best[0])]
    # Spaces may part cells or words, which the table's other files can decide.
    has_delimiter = best[0].settings.get("delimiter", " ") != " " and len(best[0].columns) > 1
    return best[:1] if has_delimiter else best


def propose_tables(
    tree: Tree, sheets: list[Sheet], top: str, classes: Collection[str]
) -> list[Table]:
    """Group the sheets, the tables that explain the most first. A sheet may be in several.

    Files with the same columns are one table. So are files that divide the samples between them.
    """
    alike: dict[tuple[str, str, Any], list[Sheet]] = defaultdict(list)
    for sheet in sheets:
        shape = frozenset(sheet.columns) if sheet.has_header else _topic(sheet)
        alike[str(sheet.settings), sheet.keys[0].column if sheet.keys else "", shape].append(sheet)
    tables = []
    for (way, key, _), first in alike.items():
        own = list(first)
        for (other_way, other_key, _), others in alike.items():
            if key and (other_way, other_key) == (way, key) and _are_parts(own, others):
                own += others
        paths = [path for sheet in own for path in sheet.paths]
        named = by_split(paths, common_folder([f"{top}/", *paths]))
        is_divided = len(named) > 1 or sum(map(len, named.values())) == len(paths)
        tables.append(
            Table(tree, _named(own, classes), named if is_divided else {EVERY_SPLIT: paths})
        )
    return sorted(tables, key=Table.merit, reverse=True)


def _are_parts(sheets: list[Sheet], others: list[Sheet]) -> bool:
    files = [{p for s in own for p in s.keys[0].found.values()} for own in (sheets, others)]
    splits = [{split_named(sheet.paths[0]) for sheet in own} for own in (sheets, others)]
    are_whole = all(sheet.is_whole for sheet in (*sheets, *others))
    return not files[0] & files[1] and (are_whole or not splits[0] & splits[1])


def _topic(sheet: Sheet) -> str:
    """What a file's name says besides its split, as `labels` in `train_labels.txt`."""
    name = os.path.basename(sheet.paths[0]).partition(".")[0]
    return "_".join(word for word in words(name) if not SPLIT_WORD.fullmatch(word))


def _named(sheets: list[Sheet], classes: Collection[str]) -> list[Sheet]:
    """Name columns that have no header for what they hold, or after their file."""
    lead, names = sheets[0], dict[str, str]()
    if lead.has_header:
        return sheets
    for column, cells in lead.columns.items():
        fits = {
            "file": lead.keys and column == lead.keys[0].column,
            "id": column == "column_1",
            "label": set(cells) <= set(classes),
            "text": any(" " in cell.strip() for cell in cells),
        }
        offers = [name for name in fits if fits[name]]
        if len(lead.columns) == 2:
            offers.append(_topic(lead))
        free = (name for name in offers if name and name not in names.values())
        names[column] = next(free, column)

    def renamed(sheet: Sheet) -> Sheet:
        text = re.sub(r"column_\d+", lambda old: names[old[0]], json.dumps(sheet.settings))
        columns = {names[column]: cells for column, cells in sheet.columns.items()}
        keys = [replace(key, column=names[key.column]) for key in sheet.keys]
        return replace(sheet, settings=json.loads(text), columns=columns, keys=keys)

    return list(map(renamed, sheets))
