"""Joins every table that matches the samples: by their paths, or by one of their columns."""

import glob
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, product
from typing import Any, NamedTuple

import pyarrow as pa

from shardwright.cli.scaffold.keys import unshared
from shardwright.cli.scaffold.paths import BySplit, folders_of, globs_for, one, per_split, some
from shardwright.cli.scaffold.reading import Column, Reading
from shardwright.cli.scaffold.splits import may_name_splits, split_cells
from shardwright.cli.scaffold.tables import Table, distinct
from shardwright.config.splits import EVERY_SPLIT
from shardwright.index.join.match import match_members, rooted
from shardwright.util.naming import words
from shardwright.util.words import counted

READ_WHOLE = 200 << 20
"""Of a table with more bytes, only the key and the first rows are compared with another's."""
FILTER = "`unmatched: filter` leaves out such samples."
VAGUE = {"id", "idx", "index", "column", "unnamed", "n", "no"}


class PathMatch(NamedTuple):
    """What a table's key finds among the samples' paths."""

    table: Table
    settings: dict[str, Any]
    samples: BySplit
    rows: int

    @property
    def paths(self) -> list[str]:
        return list(chain(*self.samples.values()))


class ColumnMatch(NamedTuple):
    """A table's column `key` has so many values of the samples' column `name`."""

    shared: int
    table: Table
    key: str
    name: str


def join_by_path(reading: Reading, table: Table, samples: BySplit, classes: Collection[str]) -> int:
    """Join a table whose key names the files. Return how many get one of `classes` from it."""
    match = _match_paths(_assign_splits(reading, table, samples), samples)
    settings = match.settings
    labels = (name for name, own in table.first_values.items() if own and own <= set(classes))
    if label := next(labels, None):
        settings.pop("repeats", None)
        settings["label"] = label
    elif not settings.keys() & {"repeats", "per_folder"} and (name := _same_key(reading, table)):
        settings.pop("strip", None)
        settings["match"] = name  # which adds no second key column
    names = _add(reading, match.table, settings, match.rows)
    if lacking := sum(map(len, samples.values())) - len(match.paths):
        settings["unmatched"] = "keep"
        reading.lacks(lacking, f"row in {some(match.table.paths)}", names, FILTER)
    return len(match.paths) if label else 0


def join_lists(reading: Reading, table: Table, paths: list[str]) -> BySplit:
    """Give each split the samples that its file of the table names, and return those."""
    samples = dict.fromkeys(table.files, paths)
    match = _match_paths(table, samples)
    overlap = len(match.paths) > len(set(match.paths)) or len(table.files) == 1
    if overlap and len(table.paths) > len(table.files):  # as `trainlist01` and `trainlist02`
        divisions = (
            replace(table, files={s: [path] for s, path in zip(table.files, own, strict=True)})
            for own in zip(*table.files.values(), strict=False)
        )
        match = max((_match_paths(d, samples) for d in divisions), key=lambda m: len(set(m.paths)))
        reading.checks.append(f"The lists hold several divisions. {some(match.table.paths)} count.")
    listed = set(match.paths)
    if shared := len(match.paths) - len(listed):
        reading.checks.append(counted("{n} <sample is|samples are> in several lists.", shared))
    match.settings["unmatched"] = "filter" if "train" in table.files else "rest"
    names = _add(reading, match.table, match.settings, match.rows)
    if "train" not in table.files:
        reading.nullable.update(names)
    return {"train": [path for path in paths if path not in listed]} | match.samples


def join_by_columns(reading: Reading, tables: list[Table]) -> list[Table]:
    """Join each table that has a row for most values of one of the samples' columns.

    Return those of which nearly all rows reach a sample.
    """
    used_up = []
    while matches := [m for t in tables if reading.is_free(t) for m in _match_columns(reading, t)]:
        shared, table, key, name = max(matches, key=lambda match: match.shared)
        if shared >= 0.9 * len(_values(table, key)):
            used_up.append(table)
        if len(table.files) == 1:
            table = replace(table, files={EVERY_SPLIT: table.paths})
        settings = _settings(table, key) | {"match": name, "unmatched": "keep"}
        column, names = reading.columns[name], _add(reading, table, settings, shared)
        if lacking := len(_values(column.table, column.name)) - shared:
            reading.nullable.update(names)
            values = counted("{n} <value|values>", lacking)
            reading.checks.append(f"{some(table.paths)}: no row for {values} of `{name}`. {FILTER}")
    return used_up


def split_by_column(reading: Reading) -> None:
    """Let a column divide the samples, if they are still one split and its values name some."""
    for name, column in reading.columns.items():
        head = column.table.head[column.name]
        if len(reading.splits) > 1 or not may_name_splits(column.name, head):
            continue
        splits, counts = split_cells(name, column.cells())
        if splits:
            values = {split: one(own) for split, own in splits.items()}
            reading.source["split_by"] = {"column": name, "values": values}
            reading.counts = {split: sum(counts[v] for v in own) for split, own in splits.items()}
        if strays := sorted(map(repr, counts.keys() - chain(*splits.values()))):
            fate = "are in no split, and are filtered" if splits else "are all in `train`"
            reading.checks.append(
                f"Samples whose `{name}` is {some(strays)} {fate}. If those name splits, list them "
                f"in `split_by: {{column: {name}, values: {{train: ..., test: ...}}}}`."
            )


def _add(reading: Reading, table: Table, settings: dict[str, Any], explained: int) -> list[str]:
    """Add a table to the source, and return the names of the columns that it brings."""
    earlier = reading.source.get("table", [])
    earlier = earlier if isinstance(earlier, list) else [earlier]
    reading.source["table"] = [*earlier, settings] if earlier else settings
    reading.explained += explained
    key, match = settings["key"], reading.columns.get(settings.get("match", ""))
    added = reading.add_table(table, skip=[settings.get("label"), key if match else None])
    for name, column in added.items():
        if "repeats" not in settings or column == key:
            reading.columns[name] = Column(table, column, key, match)
    return list(added)


def _assign_splits(reading: Reading, table: Table, samples: BySplit) -> Table:
    """Give each split its files of the table, so that no row goes to a namesake in another."""
    found = table.keys[0].found
    reached = {split for split, own in samples.items() if set(found.values()).intersection(own)}
    named = {split: paths for split, paths in table.files.items() if split in samples}
    if len(samples) > 1 and named and (len(named) > 1 or reached <= named.keys()):
        return replace(table, files=named)
    names = [set(map(os.path.basename, own)) for own in samples.values()]
    has_namesakes = sum(map(len, names)) > len(set.union(*names))
    split = EVERY_SPLIT
    if has_namesakes and len(folders_of(table.paths)) == 1 and "/" not in "".join(found):
        split = next(iter(samples))
        reading.checks.append(
            f"Several splits have files of one name, so the table serves only `{split}`. See "
            "`table.files`."
        )
    return replace(table, files={split: table.paths})


def _match_paths(table: Table, samples: BySplit) -> PathMatch:
    """Match all the table's rows with the samples' paths, as the build will."""

    def text(path: str) -> str:
        return os.fsencode(path).decode(errors="backslashreplace")

    key, home = table.keys[0], os.path.dirname(table.paths[0])
    settings = _settings(table, key.column)
    beside = (p.startswith(os.path.normpath(os.path.join(home, v))) for v, p in key.found.items())
    strip = Counter(unshared(*found) for found in key.found.items()).most_common(1)[0][0]
    if all(beside) and any(len(folders_of(own)) > 1 for own in table.files.values()):
        settings["per_folder"] = True
    elif strip:
        settings["strip"] = strip

    found, rows = dict[str, list[str]](), 0
    for split, files in table.files.items():
        keys = []
        for path in files:
            cells = pa.array([cell for (cell,) in table.rows([key.column], [path])], pa.string())
            folder = text(os.path.dirname(path)) if "per_folder" in settings else ""
            keys.append(rooted(cells, settings.get("strip"), folder))
        served = [(s, path) for s in samples if split in (s, EVERY_SPLIT) for path in samples[s]]
        paths = pa.array([text(path) for _, path in served], pa.string())
        matches = match_members(pa.concat_arrays(keys), [paths])
        for (name, path), row in zip(served, matches.rows, strict=True):
            found.setdefault(name, []).extend([path] if row >= 0 else [])
        rows += sum(map(len, keys)) - len(matches.unused)
        if len(matches.repeated):
            settings["repeats"] = "list"
    return PathMatch(table, settings, found, rows)


def _same_key(reading: Reading, table: Table) -> str | None:
    """The key of an earlier table, if it has all the values of this one's."""
    for name, column in reading.columns.items():
        is_key = column.name == column.table.key
        if is_key and _values(table, table.key) <= _values(column.table, column.name):
            return name
    return None


def _match_columns(reading: Reading, table: Table) -> Iterator[ColumnMatch]:
    """Propose each column of distinct values that the samples have too."""
    has_other_splits = len(table.files) > 1 and table.files.keys() - set(reading.splits)
    adds_nothing = table.has_header and table.head.keys() <= reading.names
    if has_other_splits or adds_nothing or len(table.head) < 2:
        return
    for key, (name, column) in product(table.head, reading.columns.items()):
        first, other = table.first_values[key], column.table
        name_files = key == table.key and column.name == other.key
        may_agree = name_files or len(first & other.first_values[column.name]) > 1
        if len(first) < len(table.head[key]) or not may_agree:
            continue
        keys, values = _values(table, key), _values(other, column.name)
        # Numbers agree by chance, so the columns' names must too, or else every number.
        topic = f"{key} {os.path.basename(table.paths[0]).partition('.')[0]}"
        is_exact = keys == values and not table.has_header
        is_id = all(value.count(" ") < 3 for value in first) and any(map(words, first))
        shared = len(keys & values)
        if (is_id or is_exact or _nouns(topic) & _nouns(name)) and 2 * shared > len(values):
            yield ColumnMatch(shared, table, key, name)


def _nouns(text: str) -> set[str]:
    return {word.rstrip("s") for word in words(text)} - VAGUE


@lru_cache(maxsize=64)
def _values(table: Table, column: str) -> set[str]:
    size = sum(map(os.path.getsize, table.tree.local(table.paths).values()))
    if size > READ_WHOLE and column != table.key:
        return table.first_values[column]
    return distinct(cell for (cell,) in table.rows([column]))


def _settings(table: Table, key: str) -> dict[str, Any]:
    """The settings that find and parse the table."""
    tree, files, inside = table.tree, {}, {}
    for split, paths in table.files.items():
        files[split] = one(globs_for(tree.on_disk(paths), grow=False))
        members = {glob.escape(tree.member(path)) for path in paths if tree.archive_of(path)}
        if len(members) > 1:
            members = {re.sub(r"\d+", "[0-9]*", member) for member in members}
        if len(members) > 3:
            members = {f"**/{os.path.basename(member)}" for member in members}
        if members:
            inside[split] = one(sorted(members))
    settings = {"files": files.get(EVERY_SPLIT, files)}
    if len(inside) == len(files):
        settings["files"] = per_split(files, files)
    if inside:
        settings["inside"] = inside.get(EVERY_SPLIT, inside)
    return settings | {"key": key} | table.settings
