"""From all parts' indexes to the ordered shards of each split."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.config.curation import DedupColumn
from shardwright.config.dataset import Dataset
from shardwright.core.bounds import Bounds
from shardwright.core.recipes import Samples
from shardwright.core.samples.hashing import Hashes
from shardwright.index import choose
from shardwright.index.cosines import Matches
from shardwright.index.curate import DROPPED, Columns, Curator, Homes, Matched, Outranked
from shardwright.index.layout import Layout, Piece, cut, gather, merge_up, spread


class InputShape(NamedTuple):
    name: str
    split: str
    chunks: Sequence[tuple[int, bool]]
    """Each file of its part: how many samples it holds, and whether it is full."""


@dataclass(frozen=True)
class Census:
    """Everything that the planner knows. The arrays have one row a stored sample."""

    inputs: Sequence[InputShape]
    columns: Columns
    lengths: NDArray[np.int64]
    keys: Hashes
    contents: Hashes | None
    """What `dedup: content` compares, if that is on."""
    rejected: Samples
    """Samples that were stored, but that embedding could not decode."""
    families: Hashes | None = None
    """The keys without the endings of pieces and copies. `split` goes by them."""
    tests: Mapping[str, Columns] = field(default_factory=dict)
    """The datasets that `decontaminate` names."""


@dataclass(frozen=True)
class Plan:
    splits: dict[str, Layout]
    assigned: Homes
    """Before any sample was left out for another."""
    matched: list[Matched]
    outranked: Outranked | None


def make_plan(census: Census, dataset: Dataset, bounds: Bounds, threads: int = 1) -> Plan:
    assigned = _assign_splits(census, dataset)
    homes = assigned.copy()
    matched = list(_drop_repeated_keys(census, dataset, homes))
    curator = Curator(dataset, homes, census.columns, threads)
    if dataset.decontaminate:
        matched += curator.decontaminate(dataset.decontaminate, census.tests)
    if census.contents is not None:
        matched.append(curator.dedup_content(census.contents))
    if isinstance(dataset.dedup, DedupColumn):
        matched.append(curator.dedup_column(dataset.dedup))
    outranked = curator.top(dataset.top) if dataset.top else None
    splits = {
        name: _lay_out(np.flatnonzero(homes == number), name, census, dataset, bounds)
        for number, name in enumerate(dataset.splits)
    }
    return Plan(splits, assigned, matched, outranked)


def _assign_splits(census: Census, dataset: Dataset) -> Homes:
    names = dataset.splits
    homes = np.repeat(
        np.array([names.index(item.split) for item in census.inputs], np.int16),
        [sum(count for count, _ in item.chunks) for item in census.inputs],
    )
    if dataset.split:
        in_train = homes == names.index("train")
        keys = census.keys if census.families is None else census.families
        shares = choose.shares(keys, dataset.seed, dataset.split, dataset.source.earlier_splits)
        for name, chosen in shares.items():
            homes[in_train & chosen] = names.index(name)
    homes[census.rejected] = DROPPED
    return homes


def _drop_repeated_keys(census: Census, dataset: Dataset, homes: Homes) -> Iterator[Matched]:
    for number in range(len(dataset.splits)):
        matches = Matches(*choose.repeats(np.flatnonzero(homes == number), census.keys))
        homes[matches.samples] = DROPPED
        yield Matched("repeated key", matches)


def _lay_out(
    samples: Samples, split: str, census: Census, dataset: Dataset, bounds: Bounds
) -> Layout:
    factor, remainder = dataset.output.evenness()
    if dataset.shuffle:
        samples = choose.shuffled(samples, census.keys, dataset.seed)
    if remainder == "spread" and split == "train":
        assert bounds.samples is not None
        return spread(samples, bounds.samples, factor)
    if dataset.shuffle:
        return cut(samples, census.lengths, bounds)
    inputs = list(_pieces(samples, census))
    if dataset.output.merges_remainders:
        return merge_up(inputs, census.lengths, bounds)
    size = dataset.output.gathered_bytes() or bounds.bytes
    return gather(
        inputs, census.lengths, Bounds(bounds.samples, size), dataset.output.gathers_large
    )


def _pieces(samples: Samples, census: Census) -> Iterator[tuple[str, list[Piece]]]:
    ends = np.cumsum([count for item in census.inputs for count, _ in item.chunks])
    by_chunk = iter(np.split(samples, np.searchsorted(samples, ends)))
    for item in census.inputs:
        taken = [(next(by_chunk), count, full) for count, full in item.chunks]
        yield item.name, [Piece(own, full and len(own) == n) for own, n, full in taken if len(own)]
