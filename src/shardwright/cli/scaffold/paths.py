"""Describes sets of paths: what they share, and the globs that match them."""

import glob
import math
import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from shardwright.util.media import split_extension
from shardwright.util.text import NOT_UTF8

T = TypeVar("T")
S = TypeVar("S", str, list[str])
BySplit = dict[str, list[str]]


def stem_of(path: str) -> str:
    return split_extension(os.path.basename(path))[0]


def series(path: str) -> str:
    """A name that is equal for paths that differ only in their numbers."""
    return re.sub(r"\d+", "0", path)


def shared_start(sequences: Collection[S]) -> S:
    first, last = min(sequences), max(sequences)
    pairs = enumerate(zip(first, last, strict=False))
    return first[: next((at for at, (one, other) in pairs if one != other), len(first))]


def folders_of(paths: Iterable[str]) -> set[str]:
    return set(map(os.path.dirname, paths))


def common_folder(paths: list[str]) -> str:
    return "/".join(shared_start([folder.split("/") for folder in folders_of(paths)])) or "."


def spread(items: list[T], count: int) -> list[T]:
    """At most `count` of the items, at even steps."""
    return items[:: math.ceil(len(items) / count) or 1]


def some(names: Collection[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(list(names)[:3]) + more


def globs_for(paths: list[str], grow: bool = True) -> list[str]:
    """The most general patterns that match just these files, so that new ones join them.

    Without `grow`, one file stands for itself.
    """
    if len(paths) == 1 and not grow:
        return [as_text(paths[0])]
    root, names = common_folder(paths), list(map(os.path.basename, paths))
    end = shared_start([name[::-1] for name in names])[::-1]
    extension = re.findall(r"(?:\.[A-Za-z]\w*)*$", end)[0]
    start = re.sub(r"\d.*", "", shared_start(names)).removesuffix(extension)
    forms = [f"*{extension}"] if extension else []
    forms.append(f"{glob.escape(start)}*{extension}")
    if len(paths) > 1:
        forms.append(f"*{glob.escape(end)}")
    for form in forms:
        pattern = f"**/{form}" if len(folders_of(paths)) > 1 else form
        below = glob.glob(pattern, root_dir=root, recursive=True)
        found = {os.path.normpath(os.path.join(root, name)) for name in below}
        if set(filter(os.path.isfile, found)) == set(paths):
            return [as_text(os.path.normpath(os.path.join(root, pattern)))]
    groups: dict[str, list[str]] = {}
    for path in paths:
        groups.setdefault(os.path.relpath(path, root).partition("/")[0], []).append(path)
    if len(groups) == 1:
        return list(map(as_text, paths))
    return [pattern for group in groups.values() for pattern in globs_for(group, grow=False)]


def as_text(pattern: str) -> str:
    """Put a wildcard for each byte of a name that is not UTF-8, as a config is text."""
    return NOT_UTF8.sub("?", pattern)


def one(patterns: list[str]) -> str | list[str]:
    return patterns[0] if len(patterns) == 1 else patterns


def per_split(values: Mapping[str, Any], splits: Iterable[str]) -> Any:
    """One value if it serves all those splits, or else the map."""
    first = next(iter(values.values()))
    return first if all(values.get(split) == first for split in splits) else values
