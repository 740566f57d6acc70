"""Warnings that a config may read its files as nobody meant."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from shardwright.config.dataset import Dataset
from shardwright.config.splits import EVERY_SPLIT
from shardwright.core.parts.part import Part
from shardwright.storage.inputs.input import Input
from shardwright.storage.inputs.tool_folders import leftovers
from shardwright.util.naming import mixed_splits, split_level
from shardwright.util.words import counted

AFTER_THE_FAULT = re.compile(r"[:.;] | \(|, as in | named '")


def input_warnings(dataset: Dataset, inputs: Sequence[Input]) -> Iterator[str]:
    """Warn of splits that seem mixed up and of stray files, from the inputs' names and sizes."""
    yield from _empty(inputs)
    listed = any(
        table.unmatched in ("filter", "rest") and EVERY_SPLIT not in table.files_by_split
        for table in dataset.source.tables
    )
    if listed or dataset.source.split_rule:  # the names of the inputs say nothing of splits
        return
    yield from _shared(inputs)
    if dataset.source.upstream:
        return
    for split in dataset.source.splits:
        own = [item for item in inputs if item.split == split]
        names = {os.path.dirname(f.name) for item in own if item.loose for f in item.files}
        if level := split_level(names or {item.name for item in own}):
            yield mixed_splits(split, sorted(level[1]), "files")
    yield from leftovers([item.path for item in inputs if not item.files[0].url])


def _shared(inputs: Sequence[Input]) -> Iterator[str]:
    splits: dict[tuple[object, ...], str] = {}
    shared = []
    for item in inputs:
        for file in item.files:  # its origin lacks the query, which may choose the file
            place = file.origin, file.size, file.version, str(item.detail.get("inside"))
            if splits.setdefault(place, item.split) != item.split:
                shared.append(file.name)
    if shared:
        yield counted(
            f"{{n}} <file is|files are> in more than one split, like {shared[0]}.", len(shared)
        )


def _empty(inputs: Sequence[Input]) -> Iterator[str]:
    """An empty file is a valid one in many formats, and also what a failed download leaves."""
    empty = [item.name for item in inputs if not item.size and not item.loose]
    if empty:
        yield counted(f"{{n}} <input has|inputs have> 0 bytes, like {empty[0]}.", len(empty))


def fault_of(message: str) -> str:
    """The start of a `BadFile`'s message, which says what is wrong and quotes no content."""
    return AFTER_THE_FAULT.split(message, maxsplit=1)[0]


def part_warnings(parts: Sequence[Part], public: bool = False) -> list[str]:
    totals: Counter[str] = Counter()
    for part in parts:
        totals.update(part.meta.get("warnings", {}))
    warnings = [counted(text, count) for text, count in sorted(totals.items())]
    if bad := [part for part in parts if "bad" in part.meta]:
        why = fault_of(bad[0].meta["bad"]) if public else bad[0].meta["bad"]
        example = f"{bad[0].name}: {why.rstrip('.')}"
        warnings.insert(
            0,
            counted(f"{{n}} unreadable <input was|inputs were> skipped, like {example}.", len(bad)),
        )
    return warnings
