"""Finds the part of the samples' paths that names their classes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from shardwright.cli.scaffold.formats import is_class_archive
from shardwright.cli.scaffold.paths import BySplit, stem_of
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
    """One place in the paths of a split, and the names that stand there."""

    names: Counter[str]
    depth: int | None
    """Of their folders. None if they start the files' own names."""
    ending: str
    """The glob from the class on."""

    def covers(self, path: str) -> bool:
        return self.depth is None or path.count("/") > self.depth

    def pattern(self, skipped: int) -> str:
        """For `from_path`, given how many parts of a path its key lacks."""
        if self.depth is not None and (self.depth == skipped or self.ending.endswith("**")):
            return "*/" * (self.depth - skipped) + self.ending
        return f"**/{self.ending}"


def levels(paths: list[str], split_depth: int | None) -> Iterator[Classes]:
    """Propose each depth at which most samples have a folder."""
    folders = Counter(tuple(path.split("/")[:-1]) for path in paths)
    for depth in range(max(map(len, folders))):
        deep = {parts: count for parts, count in folders.items() if len(parts) > depth}
        if depth == split_depth or 2 * sum(deep.values()) <= len(paths):
            continue
        endings = {ARCHIVE_ENDING.findall(parts[depth])[0][0] for parts in deep}
        ending = min(endings) if len(endings) == 1 else ""
        names: Counter[str] = Counter()
        for parts, count in deep.items():
            names[parts[depth].removesuffix(ending)] += count
        is_even = len(set(map(len, folders))) == 1
        rest = "/*" * (len(min(folders)) - depth) if is_even else "/**"
        yield Classes(names, depth, f"{{label}}{ending}{rest}")


def find_classes(splits: BySplit, depth: int | None, described: bool) -> dict[str, Classes]:
    """Choose each split's classes: names that another split has, at its depth, or likely ones.

    Where something else has `described` the samples, numbers and files' names are taken for ids.
    """
    proposed = {split: list(levels(paths, depth)) for split, paths in splits.items()}
    found: dict[str, Classes] = {}
    for split in [*splits, *splits]:  # a later one may show an earlier one's classes
        own, known = proposed[split], found.values()
        depths = {classes.depth for classes in known}
        choices = (
            [level for level in own if any(level.names.keys() & c.names for c in known)]
            or [level for level in own if level.depth in depths and not tells_nothing(level.names)]
            or [level for level in own if _is_likely(level, splits[split], described)]
        )
        worded = [v for v in choices if len({tuple(words(name)) for name in v.names}) > 1]
        if choices and split not in found:
            found[split] = worded[-1] if worded and "**" not in worded[-1].ending else choices[0]
    if found or described:
        return {split: found[split] for split in splits if split in found}
    return {split: classes for split, paths in splits.items() if (classes := _in_names(paths))}


def _wordings(names: Iterable[str]) -> set[tuple[str, ...]]:
    return {tuple(word for word in words(name) if len(word) > 1) for name in names}


def tells_nothing(names: Counter[str]) -> bool:
    """Whether the names are like `batch_a`, `images_001` or `scans_part_2`."""
    worded = _wordings(names)
    own = min(worded)[-1:] if len(worded) == 1 < len(names) else set[str]().union(*worded)
    return bool(own) and all(map(BATCH_WORDS.fullmatch, own))


def _is_likely(level: Classes, paths: list[str], described: bool) -> bool:
    names = level.names
    if not 1 < len(names) < len(paths) or tells_nothing(names):
        return False
    if not level.ending.startswith("{label}/"):  # they are archives
        archive = paths[0].split("/")[level.depth or 0]
        return len(_wordings(names)) > 1 or is_class_archive(archive, paths[0])
    are_dense = all(name.isdecimal() and int(name) <= 2 * len(names) for name in names)
    return any(map(words, names)) or (are_dense and not described)


def _in_names(paths: list[str]) -> Classes | None:
    """Find classes that start the files' names, as in `cat.0.jpg` and `great_dane_12.jpg`."""
    found = list(filter(None, map(NUMBERED_NAME.fullmatch, map(stem_of, paths))))
    names, marks = Counter(match[1] for match in found), {match[2] for match in found}
    if len(found) < len(paths) or len(marks) > 1 or not 1 < len(names) <= len(paths) / 2:
        return None
    if any(split_named(name) == name.lower() or tells_nothing(Counter([name])) for name in names):
        return None
    return Classes(names, None, f"{{label}}{min(marks)}[0-9]*")
