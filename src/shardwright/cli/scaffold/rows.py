"""Drafts the datasets whose samples are the rows of files."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from shardwright.cli.scaffold.draft import Draft, one, some
from shardwright.cli.scaffold.formats import BUILDERS, SAMPLE_BYTES, extension_of, head, text_format
from shardwright.cli.scaffold.joins import Joiner
from shardwright.cli.scaffold.patterns import common_folder, globs_for
from shardwright.cli.scaffold.sheets import KINDS, Sheet, lists_of_rows, readings
from shardwright.cli.scaffold.splits import by_split
from shardwright.cli.scaffold.tables import Table
from shardwright.cli.scaffold.tree import Tree, series
from shardwright.core.samples.names import fold
from shardwright.formats.table.documents import read_document
from shardwright.util.errors import BuildError
from shardwright.util.naming import split_named

NOTES = ("txt", "json")
"""Beside other data, such files describe it."""
HEADERS_READ = 40
SERIAL = re.compile(r"[0-9a-f]*\d[0-9a-f]*|\b[0-9a-f]{4}\b|[^/]*=[^/]*/")
"""What the names of shards differ in: a number, a piece of a hash, or a partition."""


def format_settings(kind: str) -> dict[str, Any]:
    return (
        {"format": "datasets", "builder": BUILDERS[kind]} if kind in BUILDERS else {"format": kind}
    )


def draft_rows(tree: Tree, formats: dict[str, str], alone: bool) -> list[Draft]:
    """Draft a dataset for each group of files, unless it only describes the rows of another."""
    drafts = [_draft(tree, kind, paths) for kind, paths in _groups(formats, alone)]
    left = [(draft, table) for draft, table in drafts if table]
    left.sort(key=lambda own: (len(own[1].files) == 1, -sum(map(os.path.getsize, own[0].paths))))
    absorbed: set[str] = set()
    for at, (draft, table) in enumerate(left):
        if draft.paths[0] not in absorbed:
            joiner = Joiner(draft, [other for _, other in left[at + 1 :]])
            joiner.take(table)
            absorbed.update(link.table.paths[0] for link in joiner.by_columns() if link.uses_all)
            joiner.find_split_column()
    return [draft for draft, _ in drafts if draft.paths[0] not in absorbed]


def _groups(formats: dict[str, str], alone: bool) -> Iterator[tuple[str, list[str]]]:
    """Files of a format belong together unless their folders differ in more than splits and
    numbers, or their columns do. `alone` says that there is no other dataset."""
    groups: dict[tuple[str, ...], list[str]] = {}
    closer: dict[str, str] = {}
    whole = _whole_folders(formats)
    for file, kind in formats.items():
        if "submission" in os.path.basename(file).lower():  # Kaggle's placeholder labels
            continue
        kind = closer[series(file)] = closer.get(series(file)) or text_format(file, kind)
        folders = [] if kind in NOTES else os.path.dirname(file).split("/")
        topic = [
            name
            for at, name in enumerate(folders, 1)
            if "/".join(folders[:at]) in whole
            or not (split_named(name) or re.search(r"[\d=]", name))
        ]
        groups.setdefault((kind, *topic), []).append(file)
    alone = alone and all(kind in NOTES for kind, *_ in groups)
    if alone and ("json",) in groups:
        groups.pop(("txt",), None)
    for (kind, *_), paths in groups.items():
        if alone or kind not in NOTES:
            yield from ((kind, own) for own in _by_columns(kind, paths))


def _whole_folders(files: Iterable[str]) -> set[str]:
    """Those with several splits of their own, as a config on the hub or a fold has."""
    splits: dict[str, set[str]] = defaultdict(set)
    for file in files:
        parts = file.split("/")
        for at in [at for at, part in enumerate(parts) if split_named(part)][-1:]:
            splits["/".join(parts[:at])].add(split_named(parts[at]) or "")
    return {folder for folder, own in splits.items() if len(own) > 1}


def _sheet(kind: str, path: str, settings: dict[str, Any]) -> Sheet | None:
    """The first rows as the source will read them, if a table can be read so too."""
    if kind in KINDS.values() and extension_of(path) in KINDS and extension_of(path):
        with suppress(BuildError, PermissionError):
            return next((way for way in readings(path, path) if way.settings == settings), None)
    return None


def _by_columns(kind: str, paths: list[str]) -> list[list[str]]:
    """Parts `movies.csv` from `ratings.csv`. Splits stay together, as `test` may lack columns."""
    alike = defaultdict(list)
    for path in paths:
        alike[series(path)].append(path)
    if not 1 < len(alike) <= HEADERS_READ or kind == "json":
        return [paths]
    groups: list[tuple[set[str], list[str]]] = []
    for own in alike.values():
        sheet = _sheet(kind, own[0], {})
        names = set(map(fold, sheet.columns)) if sheet else set()
        similar = (
            files
            for known, files in groups
            if 2 * len(names & known) > min(len(names), len(known)) or not (names and known)
        )
        split = split_named(own[0])
        lacking = (
            files
            for _, files in groups
            if split and split_named(files[0]) and split not in map(split_named, files)
        )
        if group := next(chain(similar, lacking), None):
            group += own
        else:
            groups.append((names, own))
    return [files for _, files in groups]


def _draft(tree: Tree, kind: str, paths: list[str]) -> tuple[Draft, Table | None]:
    """The files as a source, and as a table."""
    splits, checks = by_split(paths, common_folder(paths)), []
    if len(splits) < 2 and "train" not in splits:
        if splits:
            checks.append(
                f"All rows are in `train`, though {some(min(splits.values()))} may name another "
                f"split. If so, write `files: {{{min(splits)}: ...}}`."
            )
        splits = {"train": paths}
    used = [path for own in splits.values() for path in own]
    if strays := sorted(set(paths).difference(used)):
        checks.append(
            f"No split is named by {some(strays)}, which `files` leaves out. Add it to one, if its "
            "rows are not there already."
        )
    for split, own in splits.items():
        unlike = {SERIAL.sub("0", path): path for path in own}
        if len(unlike) > 1:
            checks.append(
                f"`{split}` joins {some(unlike.values())}, and no column tells their rows apart. "
                "If the names matter, make each a split in `files`, or a dataset: `source.mix` "
                "joins those with a column `source`."
            )
    files = {
        split: one(own if kind == "lance" else globs_for(own)) for split, own in splits.items()
    }
    source: dict[str, Any] = format_settings(kind) | {
        "files": files if len(files) > 1 else files["train"]
    }
    if kind == "txt":
        checks += _not_lines(used, len(splits))
    if kind == "json":
        with suppress(BuildError):
            if fields := lists_of_rows(read_document(used[0])):
                source["options"] = {"field": fields[0]}
                others = f", and not of {some(fields[1:])}" if fields[1:] else ""
                checks.append(
                    f"The rows are the items of `{fields[0]}`{others}. See `options.field`."
                )
    sheet = _sheet(kind, used[0], source.get("options", {}))
    table = Table(tree, [replace(sheet, paths=used)], splits) if sheet else None
    return Draft(source, used, checks=checks), table


def _not_lines(paths: list[str], splits: int) -> Iterator[str]:
    """What else text files could be."""
    lines = head(paths[0], SAMPLE_BYTES).splitlines()[:-1][:200]
    for mark in "\t;|,":
        if len(counts := {line.count(mark.encode()) for line in lines if line}) == 1 <= min(counts):
            yield (
                f"Each line is one text, though each has a {json.dumps(mark)}. If that parts "
                f"cells, set `format: csv` and `delimiter: {json.dumps(mark)}` in place of "
                "`builder`, and name the `columns` if there is no header."
            )
            return
    if len(paths) > splits:
        yield "Each line is a sample. For one a file, set `{format: folder, media: text}`."


def draft_lance(tree: Tree, tables: list[str]) -> list[Draft]:
    are_splits = tables and all(split_named(os.path.basename(table)) for table in tables)
    return [
        _draft(tree, "lance", own)[0] for own in ([tables] if are_splits else [[t] for t in tables])
    ]
