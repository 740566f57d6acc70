"""Finds the settings `files` and `inside` that select the samples of each split."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shardwright.cli.scaffold.draft import one, per_split
from shardwright.cli.scaffold.patterns import globs_for, shared_start, spelt
from shardwright.cli.scaffold.tree import Tree
from shardwright.util.media import SAMPLE_EXTENSIONS, split_extension


@dataclass(frozen=True)
class Selection:
    """How a source finds the samples of one split."""

    files: list[str]
    inside: list[str]
    skipped: int
    """How many of a path's first parts are not in its key."""


def select(
    tree: Tree, paths: list[str], depth: int | None, limit: int | None, medium: str
) -> Selection:
    """`depth` is that of the splits' folders. The key keeps all parts from `limit` on."""
    tops: dict[str, list[list[str]]] = {}
    for folder in dict.fromkeys(map(os.path.dirname, paths)):
        parts = folder.split("/") if folder else []
        tops.setdefault("" if depth is None else parts[depth], []).append(parts)
    limit = limit if len(tops) == 1 else (depth or 0) + 1
    roots = [_root(own, depth, limit) for own in tops.values()]
    if medium == "text":  # they lie at one depth, and the text files at any other are notes
        roots = [root + ["*"] * (paths[0].count("/") + 1 - len(root)) for root in roots]
    if not tree.archive_of(paths[0]):
        fixed = next(
            (at for at, part in enumerate(roots[0]) if part == "*" or spelt(part) != part),
            len(roots[0]),
        )
        ending = ["**"] if fixed < len(roots[0]) and medium != "text" else []
        files = [spelt("/".join(root + ending) or ".") for root in roots]
        return Selection(files, [], fixed - (len(roots) > 1))
    archives = tree.on_disk(paths)
    files, above = globs_for(archives), archives[0].count("/") + 1
    inside = {"/".join(p if p == "*" else glob.escape(p) for p in root[above:]) for root in roots}
    own, kinds = set(archives), SAMPLE_EXTENSIONS[medium]
    alike = (p for p in tree.paths if tree.archive_of(p) in own and split_extension(p)[1] in kinds)
    whole = "" in inside or sum(1 for _ in alike) == len(paths)
    top = shared_start([archive.split("/")[:-1] for archive in archives])
    return Selection(files, [] if whole else sorted(inside), len(top) - (len(files) > 1))


def _root(folders: Sequence[list[str]], depth: int | None, limit: int | None) -> list[str]:
    """The parts that they share, with `*` for those that differ above the split's folder."""
    root: list[str] = []
    for at, names in enumerate(map(set, zip(*folders, strict=False))):
        if at > (-1 if depth is None else depth) and (
            len(names) > 1 or (limit is not None and at >= limit)
        ):
            break
        root.append(min(names) if len(names) == 1 else "*")
    return root


def selection_settings(selections: dict[str, Selection], left_out: list[str]) -> dict[str, Any]:
    """`left_out` holds globs of the names that are no samples, though they lie among them."""
    files = {split: one(own.files) for split, own in selections.items()}
    whole = list(files) == ["train"]
    settings: dict[str, Any] = {"files": files["train"] if whole else files}
    if not any(own.inside for own in selections.values()) and not left_out:
        return settings
    barred = [f"!**/{pattern}" for pattern in left_out]
    inside = {split: one((own.inside or ["**"]) + barred) for split, own in selections.items()}
    settings["inside"] = per_split(inside, selections)
    if isinstance(settings["inside"], dict):
        settings["files"] = per_split(files, selections)
    return settings
