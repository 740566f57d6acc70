"""Drafts the datasets whose samples are the rows of files."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from shardwright.cli.scaffold.draft import DatasetDraft, one, some
from shardwright.cli.scaffold.formats import BUILDERS, SAMPLE_BYTES, extension_of, head, text_format
from shardwright.cli.scaffold.patterns import common_folder, globs_for
from shardwright.cli.scaffold.sheets import KINDS, lists_of_rows, readings
from shardwright.cli.scaffold.split_column import split_by_column
from shardwright.cli.scaffold.tree import series
from shardwright.cli.scaffold.warnings import unlike_names
from shardwright.core.samples.names import fold
from shardwright.formats.table.documents import read_document
from shardwright.util.errors import BuildError
from shardwright.util.naming import SPLITS, split_named, splits_named

NOTES = ("txt", "json")
"""Beside other data, such files describe it."""
HEADERS_READ = 40


def format_settings(kind: str) -> dict[str, Any]:
    return (
        {"format": "datasets", "builder": BUILDERS[kind]} if kind in BUILDERS else {"format": kind}
    )


def draft_rows(formats: dict[str, str], alone: bool) -> Iterator[DatasetDraft]:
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
            yield from (_draft(kind, own) for own in _by_columns(paths))


def _whole_folders(files: Iterable[str]) -> set[str]:
    """Those with several splits of their own, as a config on the hub or a fold has."""
    splits: dict[str, set[str]] = defaultdict(set)
    for file in files:
        parts = file.split("/")
        for at in [at for at, part in enumerate(parts) if split_named(part)][-1:]:
            splits["/".join(parts[:at])].add(split_named(parts[at]) or "")
    return {folder for folder, own in splits.items() if len(own) > 1}


def _by_columns(paths: list[str]) -> list[list[str]]:
    """Parts `movies.csv` from `ratings.csv`. Splits stay together, as `test` may lack columns."""
    kinds = list(dict.fromkeys(map(series, paths)))
    if not 1 < len(kinds) <= HEADERS_READ or any(
        KINDS.get(extension_of(p)) in (None, "json") or extension_of(p) == "txt" for p in paths
    ):
        return [paths]
    groups: list[tuple[set[str], list[str]]] = []
    for kind in kinds:
        own = [path for path in paths if series(path) == kind]
        sheet = next(readings(own[0], own[0]), None)
        names = set(map(fold, sheet.columns)) if sheet else set()
        alike = (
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
        if group := next(chain(alike, lacking), None):
            group += own
        else:
            groups.append((names, own))
    return [files for _, files in groups]


def _draft(kind: str, paths: list[str]) -> DatasetDraft:
    root, warnings = common_folder(paths), list[str]()
    found = splits_named([os.path.relpath(path, root) for path in paths])
    splits: dict[str | None, list[str]] = {split: [] for split in SPLITS.values()}
    for path in paths:
        splits.setdefault(found.get(os.path.relpath(path, root)), []).append(path)
    named = {split: own for split, own in splits.items() if split and own}
    if len(named) > 1 or (named.keys() == {"train"} and None in splits):
        if None in splits:
            warnings.append(
                f"No split is named by {some(splits[None])}, which `files` leaves out. Add it to "
                "one, if its rows are not there already."
            )
    else:
        if named and "train" not in named:
            other = min(named)
            warnings.append(
                f"{some(named[other])} may be the split {other}, but all is in `train`. If so, "
                f"write `files: {{{other}: ...}}`."
            )
        named = {"train": paths}
    files = {split: one(own if kind == "lance" else globs_for(own)) for split, own in named.items()}
    source = format_settings(kind) | {"files": files if len(files) > 1 else files["train"]}
    used = [path for own in named.values() for path in own]
    if len(named) > 1 or not warnings:
        warnings += [
            warning for split, own in named.items() for warning in unlike_names(split, own)
        ][:1]
    if kind == "txt":
        warnings += _not_lines(used, len(named))
    if kind == "json":
        with suppress(BuildError):
            for field in lists_of_rows(read_document(used[0]))[:1]:
                source["options"] = {"field": field}
                warnings.append(
                    f"The rows are the items of the field `{field}`. See `options.field`."
                )
    draft = DatasetDraft(source, used, warnings=warnings)
    if len(named) == 1 and kind in KINDS.values() and extension_of(used[0]) in KINDS:
        wanted = source.get("options", {})
        for sheet in islice(
            (own for own in readings(used[0], used[0]) if own.settings == wanted), 1
        ):
            draft.counts = split_by_column(draft, sheet, {path: path for path in used})
    return draft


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


def draft_lance(tables: list[str]) -> Iterator[DatasetDraft]:
    if all(split_named(os.path.basename(table)) for table in tables):
        yield from [_draft("lance", tables)] if tables else ()
    else:
        yield from (_draft("lance", [table]) for table in tables)
