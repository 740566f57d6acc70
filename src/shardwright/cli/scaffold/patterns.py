"""Describes a set of files by globs."""

import glob
import os
import re
from collections.abc import Collection
from typing import TypeVar

from shardwright.util.text import NOT_UTF8

S = TypeVar("S", str, list[str])


def shared_start(sequences: Collection[S]) -> S:
    first, last = min(sequences), max(sequences)
    pairs = enumerate(zip(first, last, strict=False))
    return first[: next((at for at, (one, other) in pairs if one != other), len(first))]


def common_folder(paths: list[str]) -> str:
    folders = [folder.split("/") for folder in set(map(os.path.dirname, paths))]
    return "/".join(shared_start(folders)) or "."


def globs_for(paths: list[str], grow: bool = True) -> list[str]:
    """The most general pattern that matches just these files, so that new ones join them. Without
    `grow`, one file stands for itself."""
    if len(paths) == 1 and not grow:
        return [spelt(paths[0])]
    root = common_folder(paths)
    nested = any((os.path.dirname(path) or ".") != root for path in paths)
    names = [os.path.basename(path) for path in paths]
    start = re.sub(r"\d.*", "", shared_start(names))
    shared_end = shared_start([name[::-1] for name in names])[::-1]
    end = match[0] if (match := re.search(r"(\.[A-Za-z]\w*)+$", shared_end)) else ""
    start = start.removesuffix(end)
    forms = [f"*{end}"] if end else []
    forms.append(f"{glob.escape(start)}*{end}")
    if len(paths) > 1:
        forms.append(f"*{glob.escape(shared_end)}")
    for form in forms:
        pattern = f"**/{form}" if nested else form
        found = (
            os.path.join(root, name) for name in glob.glob(pattern, root_dir=root, recursive=True)
        )
        if {os.path.normpath(path) for path in found if os.path.isfile(path)} == set(paths):
            return [spelt(os.path.normpath(os.path.join(root, pattern)))]
    below: dict[str, list[str]] = {}
    for path in paths:
        below.setdefault(os.path.relpath(path, root).partition("/")[0], []).append(path)
    if len(below) == 1:
        return list(map(spelt, paths))
    return [pattern for own in below.values() for pattern in globs_for(own, grow=False)]


def spelt(pattern: str) -> str:
    """A config is text, so a wildcard stands for each byte of a name that is not UTF-8."""
    return NOT_UTF8.sub("?", pattern)
