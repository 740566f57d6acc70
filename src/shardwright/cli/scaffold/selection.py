"""Finds the settings `files` and `inside` that select just the samples of each split."""

import glob
import os
from typing import Any, NamedTuple

from shardwright.cli.scaffold.paths import as_text, globs_for, one, per_split, shared_start
from shardwright.cli.scaffold.tree import Tree
from shardwright.util.media import SAMPLE_EXTENSIONS, split_extension


class Selection(NamedTuple):
    """How a source finds the samples of one split."""

    files: list[str]
    inside: list[str]
    skipped: int
    """How many of a path's first parts are not in its key."""


def select(tree: Tree, paths: list[str], medium: str, depth: int, kept: int) -> Selection:
    """Select the samples of one split, whose folders lie at `depth`, which is -1 if it has none.

    The keys keep a path's parts from `kept` on, as a class may be among those.
    """
    tops: dict[str, list[list[str]]] = {}
    for folder in dict.fromkeys(map(os.path.dirname, paths)):
        parts = folder.split("/") if folder else []
        tops.setdefault(parts[depth] if depth >= 0 else "", []).append(parts)
    roots = [_root(own, depth, kept if len(tops) == 1 else 0) for own in tops.values()]
    if medium == "text":  # they lie at one depth, and the text files at any other are notes
        roots = [root + ["*"] * (paths[0].count("/") + 1 - len(root)) for root in roots]
    if not tree.archive_of(paths[0]):
        wild = [at for at, part in enumerate(roots[0]) if part == "*" or as_text(part) != part]
        ending = ["**"] if wild and medium != "text" else []
        files = [as_text("/".join(root + ending) or ".") for root in roots]
        return Selection(files, [], min(wild, default=len(roots[0])) - (len(roots) > 1))
    archives = tree.on_disk(paths)
    files, above = globs_for(archives), archives[0].count("/") + 1
    inside = {"/".join(p if p == "*" else glob.escape(p) for p in root[above:]) for root in roots}
    own, kinds = set(archives), SAMPLE_EXTENSIONS[medium]
    alike = [p for p in tree.paths if tree.archive_of(p) in own and split_extension(p)[1] in kinds]
    whole = "" in inside or len(alike) == len(paths)
    top = shared_start([archive.split("/")[:-1] for archive in archives])
    return Selection(files, [] if whole else sorted(inside), len(top) - (len(files) > 1))


def _root(folders: list[list[str]], depth: int, kept: int) -> list[str]:
    """The parts that the folders share, with `*` for those that differ above the split's."""
    root = []
    for at, names in enumerate(map(set, zip(*folders, strict=False))):
        if at > depth and (len(names) > 1 or at >= kept):
            break
        root.append(min(names) if len(names) == 1 else "*")
    return root


def selection_settings(
    kind: str, splits: dict[str, Selection], barred: list[str]
) -> dict[str, Any]:
    """The settings for a source of that format. `barred` has globs of files that are no samples."""
    files = {split: one(own.files) for split, own in splits.items()}
    source = {"format": kind, "files": files["train"] if list(files) == ["train"] else files}
    if kind == "folder" and barred:
        source["exclude"] = barred
    elif barred or any(own.inside for own in splits.values()):
        barred = [f"!**/{pattern}" for pattern in barred]
        inside = {split: one((own.inside or ["**"]) + barred) for split, own in splits.items()}
        source["inside"] = per_split(inside, splits)
        if isinstance(source["inside"], dict):
            source["files"] = per_split(files, splits)
    return source
