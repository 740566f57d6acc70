"""Joins every table that matches a draft's samples: by their paths, or by one of their columns."""

import glob
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardwright.cli.scaffold.draft import Draft, one, per_split, some
from shardwright.cli.scaffold.patterns import globs_for
from shardwright.cli.scaffold.splits import may_name_splits, split_by_column
from shardwright.cli.scaffold.tables import Table, as_keys
from shardwright.config.splits import EVERY_SPLIT
from shardwright.formats.table.read import CLASH_PREFIX
from shardwright.index.join.match import match_members, rooted
from shardwright.util.naming import split_named, words
from shardwright.util.words import counted, plural

READ_WHOLE = 200 << 20
"""Of a table with more bytes, only the first rows are compared with another's."""
FILTER = "`unmatched: filter` leaves out such samples."
VAGUE = {"id", "idx", "index", "column", "unnamed", "n", "no"}

Paths = dict[str, list[str]]
"""By split."""


class Matches(NamedTuple):
    samples: Paths
    """Those that have a row."""
    used: int
    """How many rows reach a sample."""
    repeated: int
    unused: int


class Link(NamedTuple):
    """A table's column `key` has so many values of the samples' column `match`."""

    shared: int
    table: Table
    key: str
    match: str
    uses_all: bool
    """Whether nearly all the table's rows reach a sample."""


class Joiner:
    def __init__(self, draft: Draft, tables: list[Table], taken: Collection[str] = ()) -> None:
        """`tables` are the proposals. The samples have the columns `taken` already."""
        self.draft, self.left, self._taken = draft, tables, set(taken)
        self.joined: list[Table] = []
        self._columns: dict[str, tuple[Table, str]] = {}
        """Where each of the samples' columns comes from."""
        self._linked: dict[Table, Link] = {}
        self._all_values = cache(lambda table, name: as_keys(row[0] for row in table.read([name])))

    def take(
        self, table: Table, skip: Collection[str | None] = (), listed: bool = False
    ) -> list[str]:
        """Give the samples a table's columns, and return their names there."""
        self.left = [other for other in self.left if not other.shares_rows(table)]
        self.joined.append(table)
        self.draft.also_reads.update(table.tree.on_disk(table.paths), table.paths)
        names = []
        for column in (column for column in table.lead.columns if column not in skip):
            name = column
            while name in self._taken:
                name = CLASH_PREFIX + name
            self._taken.add(name)
            names.append(name)
            if not listed or column == table.lead.keys[0].column:
                self._columns[name] = table, column
            if any(column not in sheet.columns for sheet in table.sheets):
                self.draft.nullable.add(name)
        return names

    def by_paths(self, table: Table, samples: Paths, classes: Collection[str]) -> list[str]:
        """Join a table whose key names the files. Return those that it gives one of `classes`."""
        key, table = table.lead.keys[0].column, self._served(table, samples)
        settings, matches = _path_settings(table), _match(table, samples)
        matched = [path for own in matches.samples.values() for path in own]
        note = f"joined on `{key}` to {plural(len(matched), 'sample')}"
        labels = (name for name, own in table.first_values.items() if own and own <= set(classes))
        label = next(labels, None)
        if label:
            settings["label"] = label
            note += f", whose labels are its `{label}`"
        elif matches.repeated:
            settings["repeats"] = "list"
            note += "; several rows for one become lists"
        elif "per_folder" not in settings and (twin := self._same_key(table)):
            settings = _settings(table, key) | {"match": twin}  # which adds no second key column
        if matches.unused:
            note += counted("; {n} <row names|rows name> none", matches.unused)
        names = self.take(
            table, [label, key if "match" in settings else None], "repeats" in settings
        )
        if lacking := sum(map(len, samples.values())) - len(matched):
            settings["unmatched"] = "keep"
            self.draft.lacks(lacking, f"row in {table.shown}", names, FILTER)
        self.draft.checks += doubts(table, samples)
        self._add(table, settings, note, matches.used)
        return matched if label else []

    def _same_key(self, table: Table) -> str | None:
        """The key of an earlier table, if it has all the values of this one's."""
        key = table.lead.keys[0].column
        for name, (other, column) in self._columns.items():
            is_key = other.lead.keys and column == other.lead.keys[0].column
            is_alike = is_key and other.first_values[column] & table.first_values[key]
            if is_alike and self._all_values(table, key) <= self._all_values(other, column):
                return name
        return None

    def by_lists(self, table: Table, paths: list[str]) -> Paths:
        """Give each split the samples that its file of the table names, and return those."""

        def listed(table: Table) -> Counter[str]:
            return Counter(
                chain(*_match(table, dict.fromkeys(table.files, paths)).samples.values())
            )

        draft, named = self.draft, listed(table)
        overlap = named.total() > len(named) or len(table.files) == 1
        if overlap and len(table.paths) > len(table.files):
            divisions = [
                replace(table, files={s: [path] for s, path in zip(table.files, own, strict=True)})
                for own in zip(*table.files.values(), strict=False)
            ]
            table = max(divisions, key=lambda division: len(listed(division)))
            draft.checks.append(f"The lists hold several divisions. {table.shown} are used.")
            named = listed(table)
        if shared := named.total() - len(named):
            draft.checks.append(counted("{n} <sample is|samples are> in several lists.", shared))
        matches = _match(table, dict.fromkeys(table.files, paths))
        settings = _path_settings(table) | ({"repeats": "list"} if matches.repeated else {})
        settings["unmatched"] = "filter" if "train" in table.files else "rest"
        columns = self.take(table, (), "repeats" in settings)
        note = "each split takes the files in its list, and counts the rest as filtered"
        self._add(table, settings, note, matches.used)
        draft.checks += doubts(table, {})
        rest = [path for path in paths if path not in named]
        if "train" not in table.files:
            draft.nullable.update(columns)
            draft.notes.append("`train` has the files that no list names")
        elif rest:
            draft.checks.append(f"No row names {plural(len(rest), 'file')}, such as {rest[0]}.")
        return {"train": rest} | matches.samples

    def _served(self, table: Table, samples: Paths) -> Table:
        """Give each split its files, so that no row goes to a namesake in another."""
        found = table.lead.keys[0].found
        reached = {split for split, own in samples.items() if set(found.values()).intersection(own)}
        named = {split: paths for split, paths in table.files.items() if split in samples}
        if len(samples) > 1 and named and (len(named) > 1 or reached <= named.keys()):
            return replace(table, files=named)
        names = [set(map(os.path.basename, own)) for own in samples.values()]
        has_namesakes = sum(map(len, names)) > len(set.union(*names))
        in_one_folder = len(set(map(os.path.dirname, table.paths))) == 1
        if has_namesakes and in_one_folder and not any("/" in value for value in found):
            split = next(iter(samples))
            self.draft.checks.append(
                f"Several splits have files of one name, so the table serves only `{split}`. See "
                "`table.files`."
            )
            return replace(table, files={split: table.paths})
        return replace(table, files={EVERY_SPLIT: table.paths})

    def by_columns(self) -> list[Link]:
        """Join each table that has a row for most values of one of the samples' columns."""
        while links := [link for table in self.left for link in self._links(table)]:
            link = max(links, key=lambda link: link.shared)
            table, total = link.table, len(self._values(*self._columns[link.match]))
            if len(table.files) == 1:
                table = replace(table, files={EVERY_SPLIT: table.paths})
            self._linked[table] = link
            names = self.take(table, [link.key])
            if link.shared < total:
                self.draft.nullable.update(names)
                self.draft.checks.append(
                    f"{table.shown} has no row for {total - link.shared:,} of the {total:,} values "
                    f"of `{link.match}`. {FILTER}"
                )
            settings = _settings(table, link.key) | {"match": link.match, "unmatched": "keep"}
            note = f"joined on `{link.key}` to the samples' `{link.match}`"
            self._add(table, settings, note, link.shared)
        return list(self._linked.values())

    def _links(self, table: Table) -> Iterator[Link]:
        """Propose each column of distinct values that the samples have too."""
        columns = table.lead.columns
        has_other_splits = len(table.files) > 1 and table.files.keys() - set(self.draft.splits)
        adds_nothing = table.lead.has_header and columns.keys() <= self._taken
        if has_other_splits or adds_nothing or len(columns) < 2:
            return
        for key, (name, (other, column)) in product(columns, self._columns.items()):
            own = table.first_values[key]
            if len(own) < len(columns[key]) or len(own & other.first_values[column]) < 2:
                continue
            keys, values = self._values(table, key), self._values(other, column)
            # Numbers agree by chance, so the columns' names must too, or else every number.
            topic = f"{key} {os.path.basename(table.paths[0]).partition('.')[0]}"
            is_exact = keys == values and not table.lead.has_header
            is_id = all(value.count(" ") < 3 for value in own) and any(map(words, own))
            shared = len(keys & values)
            if (is_id or is_exact or _nouns(topic) & _nouns(name)) and 2 * shared > len(values):
                yield Link(shared, table, key, name, shared >= 0.9 * len(keys))

    def _values(self, table: Table, column: str) -> set[str]:
        size = sum(map(os.path.getsize, table.tree.local(table.paths).values()))
        return table.first_values[column] if size > READ_WHOLE else self._all_values(table, column)

    def _cells(self, name: str) -> Iterator[Any]:
        """Yield each sample's value of a column."""
        table, column = self._columns[name]
        if table not in self._linked:
            return (cell for (cell,) in table.read([column]))
        link = self._linked[table]
        by_key = {str(key): cell for key, cell in table.read([link.key, column])}
        return (by_key.get(str(value)) for value in self._cells(link.match))

    def _add(self, table: Table, settings: dict[str, Any], note: str, explained: int) -> None:
        source = self.draft.source
        earlier = source.get("table", [])
        earlier = earlier if isinstance(earlier, list) else [earlier]
        source["table"] = [*earlier, settings] if earlier else settings
        self.draft.notes.append(f"table: {table.shown}, {note}")
        self.draft.explained += explained

    def find_split_column(self) -> None:
        """Let a column divide the samples, if they are still one split and its values name some."""
        for name, (table, column) in self._columns.items():
            if len(self.draft.splits) == 1 and may_name_splits(column, table.lead.columns[column]):
                split_by_column(self.draft, name, Counter(self._cells(name)))

    def check_unused(self, tables: list[Table]) -> None:
        """Name those of the proposed tables, or of their files, that are not joined."""
        used = {(path, t.lead.settings.get("field")) for t in self.joined for path in t.paths}
        unused = {}
        for sheet in (sheet for table in tables for sheet in table.sheets):
            path, field = sheet.paths[0], sheet.settings.get("field")
            if path not in self.draft.also_reads:
                unused[path] = path
            elif field and (path, field) not in used:
                unused[f"{path} {field}"] = f"the field `{field}` of {path}"
        if unused:
            self.draft.checks.append(
                f"Not joined: {some(unused.values())}. If that describes the samples, add it to "
                "`source.table`."
            )


def _nouns(text: str) -> set[str]:
    return {word.rstrip("s") for word in words(text)} - VAGUE


def _match(table: Table, samples: Paths) -> Matches:
    """Match all the table's rows with the samples' paths, as the build will."""

    def text(path: str) -> str:
        return os.fsencode(path).decode(errors="backslashreplace")

    settings, found, rows, repeated, unused = _path_settings(table), {}, 0, 0, 0
    for split, files in table.files.items():
        keys = [pa.array([], pa.string())]
        for path in files:
            cells = pa.array(
                [cell for (cell,) in table.read([settings["key"]], [path])], pa.string()
            )
            folder = text(os.path.dirname(path)) if "per_folder" in settings else ""
            keys.append(rooted(cells, settings.get("strip"), folder))
        served = {name: own for name, own in samples.items() if split in (name, EVERY_SPLIT)}
        paths = [pa.array(map(text, own), pa.string()) for own in served.values()]
        matches = match_members(pa.concat_arrays(keys), paths)
        pieces = np.split(matches.rows, np.cumsum(list(map(len, paths))))
        for (name, own), piece in zip(served.items(), pieces, strict=False):
            found[name] = [own[at] for at in np.flatnonzero(piece >= 0)]
        rows += sum(map(len, keys))
        repeated += len(matches.repeated)
        unused += len(matches.unused)
    return Matches(found, rows - unused, repeated, unused)


def _path_settings(table: Table) -> dict[str, Any]:
    key, folder = table.lead.keys[0], os.path.dirname(table.paths[0])
    settings = _settings(table, key.column)
    beside = all(
        p.startswith(os.path.normpath(os.path.join(folder, v))) for v, p in key.found.items()
    )
    if beside and any(len(set(map(os.path.dirname, own))) > 1 for own in table.files.values()):
        return settings | {"per_folder": True}
    return settings | ({"strip": key.strip()} if key.strip() else {})


def _settings(table: Table, key: str) -> dict[str, Any]:
    tree, files, inside = table.tree, {}, {}
    for split, paths in table.files.items():
        files[split] = one(globs_for(tree.on_disk(paths), grow=False))
        members = sorted({glob.escape(tree.member(p)) for p in paths if tree.archive_of(p)})
        if len(members) > 1:
            members = sorted({re.sub(r"\d+", "[0-9]*", member) for member in members})
        if len(members) > 3:
            members = sorted({f"**/{os.path.basename(member)}" for member in members})
        if members:
            inside[split] = one(members)
    settings = {"files": files.get(EVERY_SPLIT, files)}
    if len(inside) == len(files):
        settings["files"] = per_split(files, files)
    if inside:
        settings["inside"] = inside.get(EVERY_SPLIT, inside)
    return settings | {"key": key} | table.lead.settings


def doubts(table: Table, samples: Paths) -> Iterator[str]:
    """Name another column that could be the key, and one that contradicts the samples' splits."""
    (key, *others), columns = table.lead.keys, table.lead.columns
    rivals = [other.column for other in others if len(other.found) >= 0.9 * len(key.found)]
    if rivals and not key.is_path:
        yield f"`{key.column}` is the key, but the values of `{rivals[0]}` name files too."
    elif key.is_counter:
        yield f"`{key.column}` only counts the rows. If row N is not file N, change `table.key`."
    split_of = {path: split for split, own in samples.items() for path in own if len(samples) > 1}
    for column in (
        name for name in columns if name != key.column and may_name_splits(name, columns[name])
    ):
        for value, said in zip(columns[key.column], columns[column], strict=True):
            path = key.found.get(str(value), "")
            if path in split_of and split_named(str(said)) not in (None, split_of[path]):
                yield (
                    f"`{column}` has '{said}' for {path}, which is in `{split_of[path]}`. To go by "
                    "the column, let `files` be one list of all folders, and set `split_by`."
                )
                return
