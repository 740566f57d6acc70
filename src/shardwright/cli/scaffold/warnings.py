"""Warnings that a draft's settings miss something. Each names the setting to change."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations

from shardwright.cli.scaffold.draft import some, spread
from shardwright.cli.scaffold.patterns import common_folder
from shardwright.cli.scaffold.tree import Tree
from shardwright.util.naming import split_named, words

DIVIDING = {"split", "splits", "partition", "fold", "folds"}
COMPARED = 6
"""So many names are tried for copies, each with so many of its files."""
SERIAL = re.compile(r"[0-9a-f]*\d[0-9a-f]*|\b[0-9a-f]{4}\b")
"""A number, or a piece of a hash."""


def unread_splits(samples: list[str], others: list[str]) -> Iterator[str]:
    """Warn if all samples are in `train`, though one of the `others` may name splits."""
    folder = common_folder(samples)
    top, own = common_folder([*others, f"{folder}/"]), split_named(os.path.basename(folder))
    names = {path: path.removeprefix(f"{top}/") for path in others}
    if found := [
        path
        for path, name in names.items()
        if split_named(name) not in (None, "train", own)
        or DIVIDING.intersection(words(os.path.basename(name)))
    ]:
        yield (
            f"All samples are in `train`, though {some(found)} may name splits. Make that a column "
            "of the table and set `split_by`, or give each split a list of names in `table.files`."
        )


def copies(tree: Tree, samples: list[str]) -> Iterator[str]:
    """Warn if samples are copies of each other, as when a download holds its folder twice."""
    by_name: dict[str, list[str]] = defaultdict(list)
    for path in samples:
        by_name[os.path.basename(path)].append(path)
    repeated = [own for own in by_name.values() if len(own) > 1]
    if 2 * sum(map(len, repeated)) < len(samples):
        return
    tried = [spread(own, COMPARED) for own in spread(repeated, COMPARED)]
    local = tree.local(path for own in tried for path in own)
    for pair in (pair for own in tried for pair in combinations(filter(local.get, own), 2)):
        one, other = (local[path] for path in pair)
        if os.access(one, os.R_OK) and os.access(other, os.R_OK) and filecmp.cmp(one, other, False):
            yield (
                f"{pair[0]} and {pair[1]} are the same file. If one folder is a copy of another, "
                "run `init` on just one, or set `dedup: content`."
            )
            return


def unlike_names(split: str, paths: Collection[str]) -> Iterator[str]:
    """Warn if the files of one split differ in more than their numbers, as shards do not."""
    kinds = {SERIAL.sub("0", re.sub(r"[^/]*=[^/]*/", "", path)): path for path in paths}
    if len(kinds) > 1:
        yield (
            f"`{split}` joins {some(kinds.values())}, and no column tells their rows apart. If the "
            "names matter, make each a split in `files`, or a dataset: `source.mix` joins those "
            "with a column `source`."
        )
