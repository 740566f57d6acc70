"""Gives a draft the settings for its table, and tries the match as the build will make it."""

import glob
import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.cli.scaffold.choice import Choice
from shardwright.cli.scaffold.draft import DatasetDraft, one, per_split, some
from shardwright.cli.scaffold.patterns import globs_for
from shardwright.cli.scaffold.split_column import whole_column
from shardwright.cli.scaffold.tree import Tree
from shardwright.config.splits import EVERY_SPLIT
from shardwright.config.table import Table
from shardwright.index.join.match import RowMatches, match_members, rooted
from shardwright.util.words import counted, plural


def join(
    tree: Tree, choice: Choice, splits: dict[str, list[str]], draft: DatasetDraft
) -> dict[str, int]:
    """Returns how many samples of each split have a row."""
    files = _served(choice, splits, draft)
    table = draft.source["table"] = _settings(tree, choice, files)
    draft.warnings += choice.warnings
    used = [path for own in files.values() for path in own]
    draft.also_reads.update(used)
    draft.nullable.update(choice.lead.sheet.columns if choice.uneven else ())

    matched, repeated, unused = dict.fromkeys(splits, 0), 0, 0
    for split, paths in files.items():
        served = {name: own for name, own in splits.items() if split in (name, EVERY_SPLIT)}
        matches = _match(tree, table, paths, served.values())
        edges = np.cumsum(list(map(len, served.values())))
        for name, rows in zip(served, np.split(matches.rows, edges), strict=False):
            matched[name] = int((rows >= 0).sum())
        if len(matches.unused) > len(matches.rows) / 10 and not all(map(matched.get, served)):
            draft.warnings.append(
                f"Rows of {paths[0]} name no sample, and a split has no rows. See `table.key` and "
                "`table.strip`."
            )
        repeated, unused = repeated + len(matches.repeated), unused + len(matches.unused)
    if repeated and not choice.label:
        table["repeats"] = "list"
    shown = some(used) if len(used) <= 3 else f"{len(used):,} files like {used[0]}"
    samples = plural(sum(matched.values()), "sample")
    note = f"table: {shown}, joined on `{table['key']}` to {samples}"
    if "repeats" in table:
        note += "; several rows for one become lists"
    if unused:
        note += counted("; {n} <row names|rows name> none", unused)
    draft.notes.append(note)
    return matched


def named_in(tree: Tree, choice: Choice, samples: list[str]) -> NDArray[np.int64]:
    """For each sample, how many splits have it in their tables."""
    table = _settings(tree, choice, choice.files)
    found = [_match(tree, table, own, [samples]).rows >= 0 for own in choice.files.values()]
    return np.sum(found, axis=0)


def _settings(tree: Tree, choice: Choice, files: dict[str, list[str]]) -> dict[str, Any]:
    key = choice.lead.keys[0]
    table: dict[str, Any] = _place(tree, files) | {"key": key.column} | choice.lead.sheet.settings
    beside = all(_is_beside(choice.lead.paths[0], value, path) for value, path in key.found.items())
    if beside and any(len(set(map(os.path.dirname, own))) > 1 for own in files.values()):
        table["per_folder"] = True
    elif key.strip():
        table["strip"] = key.strip()
    return table | ({"label": choice.label} if choice.label else {})


def _served(
    choice: Choice, splits: dict[str, list[str]], draft: DatasetDraft
) -> dict[str, list[str]]:
    """The table files of each split, so that no row goes to a file of the same name in another."""
    found = set(choice.lead.keys[0].found.values())
    own_splits = [split for split, paths in splits.items() if found.intersection(paths)]
    named = {split: paths for split, paths in choice.files.items() if split in splits}
    if len(splits) > 1 and named and (len(named) > 1 or set(own_splits) <= named.keys()):
        return named
    names = [{os.path.basename(path) for path in paths} for paths in splits.values()]
    bare = not any("/" in value for value in choice.lead.keys[0].found)
    one_folder = len(set(map(os.path.dirname, choice.paths))) == 1
    if bare and one_folder and sum(map(len, names)) > len(set.union(*names)):
        split = next(iter(splits))
        draft.warnings.append(
            f"Several splits have files of one name, so the table serves only `{split}`. Check "
            "`table.files`."
        )
        return {split: choice.paths}
    return {EVERY_SPLIT: choice.paths}


def _place(tree: Tree, files: dict[str, list[str]]) -> dict[str, Any]:
    """The settings `files` and `inside`."""
    on_disk = {
        split: one(globs_for(tree.on_disk(paths), grow=False)) for split, paths in files.items()
    }
    settings: dict[str, Any] = {"files": on_disk.get(EVERY_SPLIT, on_disk)}
    inside = {
        split: one(_member_globs(tree, paths))
        for split, paths in files.items()
        if tree.archive_of(paths[0])
    }
    if inside:
        settings["inside"] = inside.get(EVERY_SPLIT, inside)
    if len(inside) == len(files):
        settings["files"] = per_split(on_disk, files)
    return settings


def _member_globs(tree: Tree, paths: list[str]) -> list[str]:
    names = sorted({tree.member(path) for path in paths if tree.archive_of(path)})
    if len(names) == 1:
        return [glob.escape(names[0])]
    patterns = sorted({re.sub(r"\d+", "[0-9]*", glob.escape(name)) for name in names})
    return (
        patterns if len(patterns) < 4 else sorted({f"**/{os.path.basename(p)}" for p in patterns})
    )


def _is_beside(table: str, value: str, path: str) -> bool:
    return path.startswith(os.path.normpath(os.path.join(os.path.dirname(table), value)))


def _text(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _match(
    tree: Tree, settings: dict[str, Any], files: list[str], samples: Iterable[list[str]]
) -> RowMatches:
    table, keys = Table.model_validate(settings), [pa.array([], pa.string())]
    for path, local in tree.local(files).items():
        folder = _text(os.path.dirname(path)) if table.per_folder else ""
        chunks = whole_column(table, table.key, path, local)
        keys += [rooted(chunk, table.strip, folder) for chunk in chunks]
    paths = [pa.array(map(_text, own), pa.string()) for own in samples]
    return match_members(pa.concat_arrays(keys), paths)
