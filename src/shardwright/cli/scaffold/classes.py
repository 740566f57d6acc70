"""Finds the part of the samples' paths that names their classes."""

import glob
import os
import re
from collections import Counter
from dataclasses import dataclass

from shardwright.cli.scaffold.draft import some
from shardwright.cli.scaffold.formats import is_class_archive
from shardwright.cli.scaffold.layout import SplitLayout
from shardwright.util.media import split_extension
from shardwright.util.naming import split_named, words

BATCH_WORDS = re.compile(
    r"(part|batch|shard|chunk|fold|folder|dir|set|subset|vol|volume|disk|group|day|session|image|img"
    r"|photo|pic|dsc|frame|clip|audio|wav|video|file|sample|data|archive|doc|id|seq|scene|screenshot)s?"
)
"""Names of only these words and numbers tell nothing about what is in a file."""
NUMBERED_NAME = re.compile(r"([^\W\d][^\d.]*?)([._-])\d[^/]*")
ARCHIVE_ENDING = re.compile(r"(\.(zip|tgz|tar(\.\w+)?))?$")


@dataclass(frozen=True)
class Classes:
    """Those of one split."""

    names: Counter[str]
    depth: int | None
    """Of their folders. None if they start the files' own names."""
    ending: str
    """The glob from the class on."""

    def pattern(self, skipped: int) -> str:
        """For `from_path`, given how many parts of a path its key lacks."""
        if self.depth is not None and (self.depth == skipped or self.ending.endswith("**")):
            return "*/" * (self.depth - skipped) + self.ending
        return f"**/{self.ending}"

    def not_taken(self) -> str:
        return (
            f"{some(sorted(self.names))} are not taken for classes. If they are, set "
            f'`from_path: "**/{self.ending}"`.'
        )


def find_classes(layout: SplitLayout, described: bool, warnings: list[str]) -> dict[str, Classes]:
    """By split. Where a table has `described` the samples, numbers are taken for ids."""
    levels = {split: _levels(paths, layout.depth) for split, paths in layout.splits.items()}
    found: dict[str, Classes] = {}
    for split, paths in [*layout.splits.items()] * 2:  # a later one may show an earlier's classes
        if split in found:
            continue
        known = {name for classes in found.values() for name in classes.names}
        shared = [level for level in levels[split] if known & level.names.keys()]
        likely = [level for level in levels[split] if _is_likely(level, paths, described)]
        depths = {classes.depth for classes in found.values()}
        alike = [
            level
            for level in levels[split]
            if level.depth in depths and not _tells_nothing(level.names)
        ]
        if choices := shared or alike or likely:
            worded = [level for level in choices if len({tuple(words(n)) for n in level.names}) > 1]
            is_even = worded and not worded[-1].ending.endswith("**")
            found[split] = worded[-1] if is_even else choices[0]
    first = next(iter(layout.splits))
    for level in levels[first]:
        if (
            level is not found.get(first)
            and len(level.names) > 1
            and not _tells_nothing(level.names)
        ):
            warnings.append(level.not_taken())
    if found or described:
        return {split: found[split] for split in layout.splits if split in found}
    by_name = {split: _in_names(paths) for split, paths in layout.splits.items()}
    return {split: classes for split, classes in by_name.items() if classes}


def _levels(paths: list[str], split_depth: int | None) -> list[Classes]:
    """Each depth at which most samples have a folder."""
    folders = Counter(tuple(path.split("/")[:-1]) for path in paths)
    levels = []
    for depth in range(max(map(len, folders))):
        deep = {parts: count for parts, count in folders.items() if len(parts) > depth}
        if depth == split_depth or 2 * sum(deep.values()) <= len(paths):
            continue
        endings = {_ending(parts[depth]) for parts in deep}
        ending = min(endings) if len(endings) == 1 else ""
        names: Counter[str] = Counter()
        for parts, count in deep.items():
            names[parts[depth].removesuffix(ending)] += count
        below = {parts[depth + 1 :] for parts in deep}
        steps = [
            glob.escape(min(own)) if len(own) == 1 else "*"
            for own in map(set, zip(*below, strict=False))
        ]
        rest = (
            "/".join([*steps, "*"])
            if len(set(map(len, below))) == 1 == len(folders) - len(deep) + 1
            else "**"
        )
        levels.append(Classes(names, depth, f"{{label}}{ending}/{rest}"))
    return levels


def _ending(name: str) -> str:
    return found[0] if (found := ARCHIVE_ENDING.search(name)) else ""


def _tells_nothing(names: Counter[str]) -> bool:
    """As `batch_a`, `images_001` or `scans_part_2`."""
    worded = {tuple(word for word in words(name) if len(word) > 1) for name in names}
    own = min(worded)[-1:] if len(worded) == 1 < len(names) else set[str]().union(*worded)
    return bool(own) and all(map(BATCH_WORDS.fullmatch, own))


def _is_likely(level: Classes, paths: list[str], described: bool) -> bool:
    names = level.names
    if not 1 < len(names) < len(paths) or _tells_nothing(names):
        return False
    if not level.ending.startswith("{label}/"):  # they are archives
        numbered = (
            len({tuple(word for word in words(name) if len(word) > 1) for name in names}) == 1
        )
        archive = paths[0].split("/")[level.depth or 0]
        return not numbered or is_class_archive(archive, paths[0])
    if not any(map(words, names)):
        dense = all(name.isdecimal() and int(name) <= 2 * len(names) for name in names)
        return dense and not described
    return True


def _in_names(paths: list[str]) -> Classes | None:
    """As in `cat.0.jpg` and `great_dane_12.jpg`."""
    stems = (split_extension(os.path.basename(path))[0] for path in paths)
    found = [match for stem in stems if (match := NUMBERED_NAME.fullmatch(stem))]
    names, marks = Counter(match[1] for match in found), {match[2] for match in found}
    if len(found) < len(paths) or len(marks) > 1 or not 1 < len(names) <= len(paths) / 2:
        return None
    if any(split_named(name) == name.lower() or _tells_nothing(Counter([name])) for name in names):
        return None
    return Classes(names, None, f"{{label}}{min(marks)}[0-9]*")
