"""One reading of a dataset's files, as settings."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from shardwright.util.words import counted

T = TypeVar("T")


@dataclass
class Draft:
    source: dict[str, Any]
    paths: list[str]
    """The files that are its inputs or samples."""
    also_reads: set[str] = field(default_factory=set)
    steps: list[dict[str, Any]] = field(default_factory=list)
    """Those without which the samples would be wrong."""
    explained: int = 0
    """How many rows, cells and files it ties to a sample. Rival readings are compared by this."""
    counts: dict[str, int] | None = None
    """The samples of each split, where they are known without a trial."""
    notes: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    """What it leaves unexplained. Each names the setting for it."""
    nullable: set[str] = field(default_factory=set)
    """The columns that some samples will lack."""

    @property
    def splits(self) -> list[str]:
        files = self.source["files"]
        return list(self.counts or (files if isinstance(files, dict) else ["train"]))

    def lacks(self, count: int, what: str, columns: Iterable[str], hint: str) -> None:
        """Note that so many samples go without something that the others have."""
        if count > 0:
            self.nullable.update(columns)
            self.checks.append(
                f"{counted('{n} <sample has|samples have>', count)} no {what}. {hint}"
            )


def per_split(values: Mapping[str, Any], splits: Iterable[str]) -> Any:
    """One value if it serves all splits, or else the map."""
    first = next(iter(values.values()))
    return first if all(values.get(split) == first for split in splits) else values


def one(patterns: list[str]) -> str | list[str]:
    return patterns[0] if len(patterns) == 1 else patterns


def spread(items: list[T], count: int) -> list[T]:
    """At most `count` of the items, at even steps."""
    return items[:: math.ceil(len(items) / count) or 1]


def some(names: Collection[str]) -> str:
    return ", ".join(list(names)[:3]) + (", ..." if len(names) > 3 else "")
