"""Finds the gaps in a series of files that states its length, as `train-00003-of-00016` does."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from shardwright.config.source import FileSource, SourceSettings
from shardwright.storage.inputs.globs import without_excluded
from shardwright.storage.inputs.input import File, Input
from shardwright.util.words import counted

NUMBERED = re.compile(r"(?<![0-9])([0-9]{5})-of-([0-9]{5})(?![0-9])(?=[^/]*$)")


def gap_warnings(source: SourceSettings, inputs: Sequence[Input]) -> Iterator[str]:
    """Warn of files that the config would read if they were there: a download may have failed."""
    if not isinstance(source, FileSource) or source.files_are_samples or source.limit_files:
        return
    missing = []
    for split, patterns in source.files_by_split.items():
        files = [file for item in inputs if item.split == split for file in item.files]
        missing += without_excluded(source.exclude, list(_gaps(files, patterns)))
    if names := sorted({file.name for file in missing}):
        yield counted(
            f"{{n}} <file|files> of a numbered series <is|are> missing, like {names[0]}.",
            len(names),
        )


def _gaps(files: Sequence[File], patterns: Sequence[str]) -> Iterator[File]:
    series: dict[tuple[str, int], dict[int, File]] = defaultdict(dict)
    for file in files:
        if found := NUMBERED.search(file.name):
            series[_renumbered(file.name, 0), int(found[2])][int(found[1])] = file
    for (_, total), present in series.items():
        first, like = int(total in present), next(iter(present.values()))  # some count from 1
        # Where no glob ends in a pattern for such names, they were found as a folder's files.
        endings = [end for end in map(os.path.basename, patterns) if _is_named(like, end)] or ["*"]
        for number in set(range(first, first + total)) - present.keys():
            address = _renumbered(like.address, number)
            absent = File(_renumbered(like.name, number), address, 0, None)
            if any(_is_named(absent, ending) for ending in endings):
                yield absent


def _renumbered(path: str, number: int) -> str:
    return NUMBERED.sub(rf"{number:05d}-of-\2", path, count=1)


def _is_named(file: File, ending: str) -> bool:
    return fnmatchcase(os.path.basename(file.name), ending)
