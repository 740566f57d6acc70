"""Proposes the datasets whose samples are the rows of files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from shardwright.cli.scaffold.formats import BUILDERS, extension_of, text_format
from shardwright.cli.scaffold.parsers import FORMATS, lists_of_rows, parse
from shardwright.cli.scaffold.paths import BySplit, common_folder, globs_for, one, series, some
from shardwright.cli.scaffold.reading import Column, Reading
from shardwright.cli.scaffold.splits import split_files
from shardwright.cli.scaffold.tables import Table
from shardwright.cli.scaffold.tree import Tree
from shardwright.core.samples.names import fold
from shardwright.formats.table.documents import read_document
from shardwright.util.errors import BuildError
from shardwright.util.naming import split_named

NOTES = ("txt", "json")
"""Beside other data, such files describe it."""
HEADERS_READ = 40


def from_rows(kind: str, files: BySplit, table: Table | None, grow: bool = True) -> Reading:
    """Read the files' rows as samples. `table` has the same rows, if a table can be read so."""
    source: dict[str, Any] = {"format": kind}
    if kind in BUILDERS:
        source = {"format": "datasets", "builder": BUILDERS[kind]}
    globs = {s: one(own if kind == "lance" else globs_for(own, grow)) for s, own in files.items()}
    source["files"] = globs if len(globs) > 1 else globs["train"]
    reading = Reading(source, [path for own in files.values() for path in own])
    if table:
        reading.columns = {name: Column(table, name) for name in reading.add_table(table)}
    return reading


def read_rows(tree: Tree, kind: str, paths: list[str]) -> Reading:
    """Read a group of files as one dataset, in the splits that their names give."""
    files = split_files(paths, common_folder(paths))
    if len(files) < 2 and "train" not in files:
        files = {"train": paths}
    fields = []
    if kind == "json":
        with suppress(BuildError):
            fields = lists_of_rows(read_document(next(iter(files.values()))[0]))
    options = {"field": fields[0]} if fields else {}
    reading = from_rows(kind, files, _as_table(tree, kind, files, options))
    if fields:
        reading.source["options"] = options
        others = f", and not of {some(fields[1:])}" if fields[1:] else ""
        reading.checks.append(f"The rows are those of `{fields[0]}`{others}. See `options.field`.")
    return reading


def group_files(
    tree: Tree, formats: dict[str, str], alone: bool
) -> Iterator[tuple[str, list[str]]]:
    """Yield the format and files of each dataset. `alone` says that there is none yet.

    Files of a format belong together unless their columns differ, or their folders do in more than
    splits and numbers.
    """
    groups: dict[tuple[str, ...], list[str]] = {}
    closer: dict[str, str] = {}
    whole = _whole_folders(formats)
    for file, kind in formats.items():
        if "submission" in os.path.basename(file).lower():  # Kaggle's placeholder labels
            continue
        kind = closer[series(file)] = closer.get(series(file)) or text_format(file, kind)
        topic = () if kind in NOTES else _topic(file, whole)
        groups.setdefault((kind, *topic), []).append(file)
    alone = alone and all(kind in NOTES for kind, *_ in groups)
    if alone and ("json",) in groups:
        groups.pop(("txt",), None)
    for (kind, *_), paths in groups.items():
        if alone or kind not in NOTES:
            yield from ((kind, own) for own in _by_columns(tree, kind, paths))


def _topic(file: str, whole: set[str]) -> Iterator[str]:
    """Yield the file's folders that are more than a split or a number."""
    folders = os.path.dirname(file).split("/")
    for at, name in enumerate(folders, 1):
        if "/".join(folders[:at]) in whole or not (split_named(name) or re.search(r"[\d=]", name)):
            yield name


def _whole_folders(files: Iterable[str]) -> set[str]:
    """The folders with several splits of their own, as a config on the hub or a fold has."""
    splits = defaultdict(set)
    for parts in (file.split("/") for file in files):
        if named := [at for at, part in enumerate(parts) if split_named(part)]:
            splits["/".join(parts[: named[-1]])].add(split_named(parts[named[-1]]))
    return {folder for folder, own in splits.items() if len(own) > 1}


def _by_columns(tree: Tree, kind: str, paths: list[str]) -> list[list[str]]:
    """Part `movies.csv` from `ratings.csv`. Splits stay together, as `test` may lack columns."""
    alike = defaultdict(list)
    for path in paths:
        alike[series(path)].append(path)
    if not 1 < len(alike) <= HEADERS_READ or kind == "json":
        return [paths]
    groups: list[tuple[set[str], list[str]]] = []
    for own in alike.values():
        table, split = _as_table(tree, kind, {"train": own}, {}), split_named(own[0])
        names, similar, lacking = set(map(fold, table.head if table else ())), [], []
        for known, files in groups:
            if not (names and known) or 2 * len(names & known) > min(len(names), len(known)):
                similar.append(files)
            elif split and split_named(files[0]) and split not in map(split_named, files):
                lacking.append(files)
        if similar or lacking:
            (similar or lacking)[0].extend(own)
        else:
            groups.append((names, own))
    return [files for _, files in groups]


def _as_table(tree: Tree, kind: str, files: BySplit, settings: dict[str, Any]) -> Table | None:
    """The rows as the source will read them, if a table can be read so too."""
    path = next(iter(files.values()))[0]
    if kind in FORMATS.values() and extension_of(path) in FORMATS and extension_of(path):
        with suppress(BuildError, PermissionError):
            ways = (Table(tree, files, *way) for way in parse(path, path))
            return next((table for table in ways if table.settings == settings), None)
    return None
