"""Finds the splits: a folder, a file or a column is one if its values are splits' names."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

from shardwright.cli.scaffold.draft import Draft, one, some
from shardwright.cli.scaffold.patterns import common_folder, shared_start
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


def _in_order(splits: dict[str, str]) -> dict[str, list[str]]:
    """Turn the split of each name into the names of each split, `train` first."""
    found = {s: [name for name in splits if splits[name] == s] for s in set(splits.values())}
    return {split: found[split] for split in SPLITS.values() if split in found}


def by_split(paths: list[str], top: str) -> dict[str, list[str]]:
    """Sort files of rows by the split that their paths below `top` name. Others are left out."""
    names = {path: os.path.relpath(path, top) for path in paths}
    named = splits_named(names.values())
    return _in_order({path: named[name] for path, name in names.items() if name in named})


def by_folder(paths: list[str], checks: list[str]) -> tuple[dict[str, list[str]], int | None]:
    """Sort samples by the split that a folder names, and give the depth of those folders."""
    folders = set(map(os.path.dirname, paths))
    level = split_level(folders) or _lone_split(folders)
    if not level:
        return {"train": paths}, None
    depth, named = level
    tops = {path: "".join(path.split("/")[:-1][depth : depth + 1]) for path in paths}
    if strays := {"/".join(p.split("/")[:-1][: depth + 1]) for p in paths if tops[p] not in named}:
        checks.append(
            f"The samples in {some(sorted(stray or '.' for stray in strays))} are in no split, and "
            "left out. Add them to `files`, or `inside` for an archive."
        )
    for split, names in _in_order(named).items():
        if len(names) > 1:
            checks.append(f"`{split}` joins {some(sorted(names))}. Each can be a split of its own.")
    return _in_order({path: named[top] for path, top in tops.items() if top in named}), depth


def _lone_split(folders: set[str]) -> tuple[int, dict[str, str]] | None:
    """`train` beside `unlabeled` is a split if it holds class folders. Beside `bus` it does not."""
    depth = len(shared_start([folder.split("/") for folder in folders]))
    below = [folder.split("/")[depth:] for folder in folders]
    names = {parts[0] for parts in below if parts}
    named = {name: "train" for name in names if split_named(name) == "train"}
    holders = Counter(top in named for top, _ in {tuple(parts[:2]) for parts in below if parts[1:]})
    return (depth, named) if len(names) > 1 and holders[True] > 1 > holders[False] else None


def _is_coded(column: str) -> bool:
    """As `partition` or `is_valid`, whose values only the owner can explain."""
    own = words(column)
    return bool(DIVIDING.intersection(own[-1:]) or (own[:1] == ["is"] and split_named(column)))


def may_name_splits(column: str, first_cells: list[Any]) -> bool:
    values = {cell for cell in first_cells if isinstance(cell, str) and cell}
    if HEADINGS.intersection(words(column)):
        return _is_coded(column) or any(map(split_named, values))
    are_names = all(split_named(value) and len(words(value)) == 1 for value in values)
    return _is_coded(column) or (0 < len(values) <= MOST_VALUES and are_names)


def split_by_column(draft: Draft, column: str, cells: Counter[Any]) -> None:
    """Give the draft its `split_by`, if the column's values name splits."""
    counts: Counter[str] = Counter()
    for cell, count in cells.items():
        text = "" if cell is None else str(cell)
        counts[text.lower() if type(cell) is bool else text] += count
    if not 1 < len(counts) <= MOST_VALUES:
        return
    named = splits_among(sorted(counts))
    is_headed = HEADINGS.intersection(words(column)) or _is_coded(column)
    if not is_headed and (len(named) < len(counts) or "train" not in named.values()):
        return
    if not named:
        draft.checks.append(
            f"All samples are in `train`, though `{column}` ({some(sorted(counts))}) may name "
            f"splits. See `split_by: {{column: {column}, values: {{train: ..., test: ...}}}}`."
        )
        return
    values = _in_order(named)
    draft.source["split_by"] = {"column": column, "values": {s: one(v) for s, v in values.items()}}
    draft.counts = {split: sum(map(counts.__getitem__, own)) for split, own in values.items()}
    draft.notes.append(f"the column `{column}` names the splits")
    if strays := [repr(value) for value in sorted(counts.keys() - named.keys())]:
        draft.checks.append(
            f"Rows whose `{column}` is {some(strays)} are in no split, and are filtered. Add that "
            "to `split_by.values`."
        )


def lost_splits(draft: Draft, samples: list[str], others: list[str]) -> Iterator[str]:
    """Name the folders, samples and `others` whose names hold a split that the draft lacks."""
    top, splits = common_folder(samples), draft.splits
    below = {os.path.relpath(folder or ".", top) for folder in set(map(os.path.dirname, samples))}
    names = {name for folder in below for name in folder.split("/") if len(words(name)) == 1}
    starts = {os.path.basename(path).replace("-", "_").partition("_")[0] for path in samples}
    names |= {os.path.basename(top), *splits_among(starts)}
    lost = sorted(name for name in names if split_named(name) not in (None, *splits))
    for path in others:
        name = os.path.basename(path)
        is_dividing = len(splits) == 1 and DIVIDING.intersection(words(name))
        below_top = os.path.relpath(path, common_folder([path, f"{top}/"]))
        if is_dividing or split_named(below_top) not in (None, *splits):
            lost.append(path)
    if lost:
        yield (
            f"All samples are in `{'`, `'.join(splits)}`, though {some(lost)} may name another "
            "split. See `files: {train: ..., test: ...}`, `inside` and `split_by`."
        )
