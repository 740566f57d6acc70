"""Drafts the datasets whose samples are the rows of files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from shardwright.base.errors import BuildError
from shardwright.base.naming import SPLITS, split_named
from shardwright.records.names import fold
from shardwright.scaffold.draft import Draft, one, some
from shardwright.scaffold.formats import BUILDERS, extension_of, text_format
from shardwright.scaffold.patterns import common_folder, globs_for
from shardwright.scaffold.sheets import KINDS, lists_of_rows, readings
from shardwright.scaffold.split_column import split_by_column
from shardwright.scaffold.tree import series
from shardwright.tables.documents import read_document

NOTES = ("txt", "json")
"""Beside other data, such files describe it."""
HEADERS_READ = 40


def format_settings(kind: str) -> dict[str, Any]:
    return (
        {"format": "datasets", "builder": BUILDERS[kind]} if kind in BUILDERS else {"format": kind}
    )


def draft_rows(formats: dict[str, str], alone: bool) -> Iterator[Draft]:
    """Files of a format belong together unless their folders differ in more than splits and
    numbers, or their columns do. `alone` says that there is no other dataset."""
    groups: dict[tuple[str, ...], list[str]] = {}
    closer: dict[str, str] = {}
    for file, kind in formats.items():
        if "submission" in os.path.basename(file).lower():  # Kaggle's placeholder labels
            continue
        kind = closer[series(file)] = closer.get(series(file)) or text_format(file, kind)
        folders = [] if kind in NOTES else os.path.dirname(file).split("/")
        topic = [
            name for name in folders if not split_named(name) and not re.search(r"[\d=]", name)
        ]
        groups.setdefault((kind, *topic), []).append(file)
    alone = alone and all(kind in NOTES for kind, *_ in groups)
    if alone and ("json",) in groups:
        groups.pop(("txt",), None)
    for (kind, *_), paths in groups.items():
        if alone or kind not in NOTES:
            yield from (_draft(kind, own) for own in _by_columns(paths))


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
        for known, files in groups:
            both_splits = split_named(own[0]) and split_named(files[0])
            if (
                2 * len(names & known) > min(len(names), len(known))
                or both_splits
                or not (names and known)
            ):
                files += own
                break
        else:
            groups.append((names, own))
    return [files for _, files in groups]


def _draft(kind: str, paths: list[str]) -> Draft:
    root, doubts = common_folder(paths), []
    splits: dict[str | None, list[str]] = {split: [] for split in SPLITS.values()}
    for path in paths:
        splits.setdefault(split_named(os.path.relpath(path, root)), []).append(path)
    named = {split: own for split, own in splits.items() if split and own}
    if len(named) > 1 or (named.keys() == {"train"} and None in splits):
        if None in splits:
            doubts.append(
                f"No split is named by {some(splits[None])}, which `files` leaves out. Add it to "
                "one, if its rows are not there already."
            )
    else:
        if named and "train" not in named:
            other = min(named)
            doubts.append(
                f"{some(named[other])} may be the split {other}, but all is in `train`. If so, "
                f"write `files: {{{other}: ...}}`."
            )
        named = {"train": paths}
    files = {split: one(own if kind == "lance" else globs_for(own)) for split, own in named.items()}
    source = format_settings(kind) | {"files": files if len(files) > 1 else files["train"]}
    used = [path for own in named.values() for path in own]
    if kind == "txt" and len(used) > len(named):
        doubts.append("Each line is a sample. For one a file, set `{format: folder, media: text}`.")
    if kind == "json":
        with suppress(BuildError):
            for field in lists_of_rows(read_document(used[0]))[:1]:
                source["options"] = {"field": field}
                doubts.append(
                    f"The rows are the items of the field `{field}`. See `options.field`."
                )
    draft = Draft(source, used, doubts=doubts)
    if len(named) == 1 and kind in KINDS.values() and extension_of(used[0]) in KINDS:
        wanted = source.get("options", {})
        for sheet in islice(
            (own for own in readings(used[0], used[0]) if own.settings == wanted), 1
        ):
            draft.counts = split_by_column(draft, sheet, {path: path for path in used})
    return draft


def draft_lance(tables: list[str]) -> Iterator[Draft]:
    if all(split_named(os.path.basename(table)) for table in tables):
        yield from [_draft("lance", tables)] if tables else ()
    else:
        yield from (_draft("lance", [table]) for table in tables)
