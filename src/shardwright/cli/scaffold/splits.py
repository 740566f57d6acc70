"""Finds the splits: a folder, a file or a column is one if its values are splits' names."""

import os
from collections import Counter
from collections.abc import Iterable
from typing import Any

from shardwright.cli.scaffold.paths import BySplit, folders_of, shared_start
from shardwright.util.naming import (
    SPLITS,
    split_level,
    split_named,
    splits_among,
    splits_named,
    words,
)

DIVIDING = {"split", "splits", "partition", "fold", "folds"}
HEADINGS = DIVIDING | {"usage", "set", "subset", "phase", "mode", "dataset"}
MOST_VALUES = 12


def _in_order(splits: dict[str, str]) -> BySplit:
    """Turn the split of each name into the names of each split, `train` first."""
    found = {s: [name for name in splits if splits[name] == s] for s in set(splits.values())}
    return {split: found[split] for split in SPLITS.values() if split in found}


def split_files(paths: list[str], top: str) -> BySplit:
    """Sort files of rows by the split that their paths below `top` name. Others are left out."""
    names = {path: os.path.relpath(path, top) for path in paths}
    named = splits_named(names.values())
    return _in_order({path: named[name] for path, name in names.items() if name in named})


def split_folders(paths: list[str]) -> tuple[BySplit, int | None]:
    """Sort samples by the split that a folder names, and give the depth of those folders."""
    level = split_level(folders_of(paths)) or _lone_split(folders_of(paths))
    if not level:
        return {"train": paths}, None
    depth, named = level
    tops = {path: path.split("/")[depth] for path in paths if path.count("/") > depth}
    return _in_order({path: named[top] for path, top in tops.items() if top in named}), depth


def _lone_split(folders: set[str]) -> tuple[int, dict[str, str]] | None:
    """`train` beside `unlabeled` is a split if it holds class folders. Beside `bus` it does not."""
    depth = len(shared_start([folder.split("/") for folder in folders]))
    below = {tuple(folder.split("/")[depth : depth + 2]) for folder in folders} - {()}
    names = {parts[0] for parts in below}
    named = {name: "train" for name in names if split_named(name) == "train"}
    holders = Counter(parts[0] in named for parts in below if len(parts) == 2)
    return (depth, named) if len(names) > 1 and holders[True] > 1 > holders[False] else None


def may_name_splits(column: str, first_cells: list[Any]) -> bool:
    """Whether a column's name or first cells make it worth reading all of it."""
    values = {cell for cell in first_cells if isinstance(cell, str) and cell}
    if HEADINGS.intersection(words(column)):
        return _is_coded(column) or any(map(split_named, values))
    are_names = all(split_named(value) and len(words(value)) == 1 for value in values)
    return _is_coded(column) or (0 < len(values) <= MOST_VALUES and are_names)


def split_cells(column: str, cells: Iterable[Any]) -> tuple[BySplit, Counter[str]]:
    """Sort a column's values by the split that they name, and count each.

    There are no counts if the column does not divide the samples, and no splits if it has codes.
    """
    texts = (str(cell).lower() if type(cell) is bool else cell for cell in cells)
    counts = Counter("" if text is None else str(text) for text in texts)
    named = splits_among(sorted(counts)) if len(counts) <= MOST_VALUES else {}
    is_headed = HEADINGS.intersection(words(column)) or _is_coded(column)
    is_plain = len(named) == len(counts) and "train" in named.values()
    if 1 < len(counts) <= MOST_VALUES and (is_headed or is_plain):
        return _in_order(named), counts
    return {}, Counter()


def _is_coded(column: str) -> bool:
    """Whether it is named like `partition` or `is_valid`, whose values only the owner knows."""
    own = words(column)
    return bool(DIVIDING.intersection(own[-1:]) or (own[:1] == ["is"] and split_named(column)))
