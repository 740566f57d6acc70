"""Drops exact duplicates: keys that repeat within a split, and `dedup` without `near`."""

from collections.abc import Container, Sequence
from itertools import pairwise

import pyarrow as pa

from shardwright.config.curation import Criterion, DedupColumn
from shardwright.config.dataset import Dataset
from shardwright.core.parts.part import Part
from shardwright.core.samples.columns import KEY, POSITION
from shardwright.index.columns import Column
from shardwright.index.selection import SampleIndex, Selection

# Counting short hashes clears nearly all samples, so that only the few others are sorted.
CANDIDATES = """
    CREATE OR REPLACE TABLE repeated AS
    SELECT hash(value) AS hash FROM kept WHERE value IS NOT NULL GROUP BY ALL HAVING count(*) > 1
"""
REPEATS = """
    SELECT sample, first(sample) OVER alike AS match, first(key) OVER alike AS key,
        first(position) OVER alike AS position
    FROM kept WHERE value IS NOT NULL AND hash(value) IN (FROM repeated)
    WINDOW alike AS (PARTITION BY {alike} ORDER BY {priority}, sample)
    QUALIFY sample != match
"""


class RepeatedKeys(Selection):
    def apply(self, index: SampleIndex) -> None:
        if _keys_may_repeat(index.parts, across_splits=bool(self.dataset.split)):
            _drop_repeats(index, "repeated key", KEY, "value, split")


class ExactDuplicates(Selection):
    curates = True

    def apply(self, index: SampleIndex) -> None:
        compared = exactly_compared(self.dataset)
        assert compared
        _drop_repeats(index, "same content", compared, "value", **preferred(self.dataset))


def exactly_compared(dataset: Dataset) -> Column | None:
    """Return the column whose equal values `dedup` drops, if it does."""
    if isinstance(dataset.dedup, DedupColumn):
        return dataset.dedup.compared if dataset.dedup.compared.kind == "hash" else None
    return dataset.dedup


def preferred(dataset: Dataset) -> dict[str, Column]:
    """Return the column `prefer`, if `dedup` has one."""
    name = dataset.dedup.prefer if isinstance(dataset.dedup, DedupColumn) else None
    return {"prefer": Criterion(name, "score")} if name else {}


def priority(index: SampleIndex, columns: Container[str]) -> str:
    """Return the SQL order of copies. `train` is last, so nothing leaks from it to evaluation."""
    in_train = f"split = {index.number_of('train')}"
    return f"{in_train}, prefer DESC NULLS LAST" if "prefer" in columns else in_train


def _drop_repeats(
    index: SampleIndex, kind: str, value: Column, alike: str, /, **prefer: Column
) -> None:
    """Of the samples that are `alike`, keep the first by priority."""
    index.database.run(CANDIDATES, kept=index.kept(value=value))
    if index.database.run("FROM repeated LIMIT 1"):
        query = REPEATS.format(alike=alike, priority=priority(index, prefer))
        kept = index.kept(value=value, key=KEY, position=POSITION, **prefer)
        names = pa.array([part.name for part in index.parts])
        for batch in index.database.stream(query, kept=kept):
            inputs = names.take(index.columns.owners(batch["match"].to_numpy()))
            reason = f"{kind}: kept from ", inputs, " at ", batch["position"]
            details = index.match_details(batch["match"], batch["key"])
            index.drop(batch["sample"], "duplicate", *reason, **details)


def _keys_may_repeat(parts: Sequence[Part], across_splits: bool) -> bool:
    """False if each part's keys ascend, and no two parts of a split overlap in them."""
    ranges = []
    for part in parts:
        if part.samples:
            if not (ends := part.meta.get("key_range")):
                return True
            ranges.append(("" if across_splits else part.split, *ends))
    neighbours = pairwise(sorted(ranges))
    return any(
        split == other and first <= last for (split, _, last), (other, first, _) in neighbours
    )
