"""One dataset as `init` understands it."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass
class DatasetDraft:
    source: dict[str, Any]
    """Its settings."""
    paths: list[str]
    """The files that are its inputs or samples."""
    also_reads: set[str] = field(default_factory=set)
    counts: dict[str, int] | None = None
    """The samples of each split, where the names of the files tell."""
    notes: list[str] = field(default_factory=list)
    """Lines for the summary."""
    warnings: list[str] = field(default_factory=list)
    """Where the files allow another reading. Each names the setting for it."""
    nullable: set[str] = field(default_factory=set)
    """The columns that some samples will lack."""

    @property
    def has_splits(self) -> bool:
        return len(self.counts or ()) > 1 or isinstance(self.source["files"], dict)


def per_split(values: dict[str, Any], splits: Any) -> Any:
    """One value if it serves all splits, or else the map."""
    first = next(iter(values.values()))
    return first if all(values.get(split) == first for split in splits) else values


def one(patterns: list[str]) -> str | list[str]:
    return patterns[0] if len(patterns) == 1 else patterns


def spread(items: list[T], count: int) -> list[T]:
    """At most `count` of the items, at even steps."""
    return items[:: math.ceil(len(items) / count)]


def some(names: Any, count: int = 3) -> str:
    names = list(names)
    return ", ".join(names[:count]) + (", ..." if len(names) > count else "")
