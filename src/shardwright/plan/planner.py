"""From all parts' indexes to the ordered shards of each split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.config import Dataset
from shardwright.plan import choose
from shardwright.plan.layout import Layout, Piece, Samples, cut, gather, merge_up, spread
from shardwright.records.bounds import Bounds
from shardwright.records.hashing import Hashes


class InputShape(NamedTuple):
    name: str
    split: str
    chunks: Sequence[tuple[int, bool]]
    """Each file of its part: how many samples it holds, and whether it is full."""


@dataclass(frozen=True)
class Census:
    """Everything that the planner knows. The arrays have one row a stored sample."""

    inputs: Sequence[InputShape]
    lengths: NDArray[np.int64]
    keys: Hashes
    contents: Hashes | None
    """What `dedup` compares, if it is on."""
    rejected: Samples
    """Samples that were stored, but that embedding could not decode."""
    families: Hashes | None = None
    """The keys without the endings of pieces and copies. `split` goes by them."""


class Duplicates(NamedTuple):
    kind: str
    samples: Samples
    originals: Samples


@dataclass(frozen=True)
class Plan:
    splits: dict[str, Layout]
    duplicates: list[Duplicates]


def make_plan(census: Census, dataset: Dataset, bounds: Bounds) -> Plan:
    homes = _assign_splits(census, dataset)
    duplicates = list(_drop_duplicates(census, dataset, homes))
    splits = {
        name: _lay_out(np.flatnonzero(homes == number), name, census, dataset, bounds)
        for number, name in enumerate(dataset.splits)
    }
    return Plan(splits, duplicates)


DROPPED = -1


def _assign_splits(census: Census, dataset: Dataset) -> NDArray[np.int16]:
    """The number of each sample's split, or DROPPED."""
    names = dataset.splits
    homes = np.repeat(
        np.array([names.index(item.split) for item in census.inputs], np.int16),
        [sum(count for count, _ in item.chunks) for item in census.inputs],
    )
    if dataset.split:
        in_train = homes == names.index("train")
        keys = census.keys if census.families is None else census.families
        for name, chosen in choose.shares(keys, dataset.seed, dataset.split).items():
            homes[in_train & chosen] = names.index(name)
    homes[census.rejected] = DROPPED
    return homes


def _drop_duplicates(
    census: Census, dataset: Dataset, homes: NDArray[np.int16]
) -> Iterator[Duplicates]:
    for number in range(len(dataset.splits)):
        samples, originals = choose.repeats(np.flatnonzero(homes == number), census.keys)
        homes[samples] = DROPPED
        yield Duplicates("repeated key", samples, originals)
    if census.contents is not None:
        # The first copy stays, and `train` goes last: nothing leaks from it into evaluation.
        in_train = np.isin(homes, [n for n, name in enumerate(dataset.splits) if name == "train"])
        outside = np.flatnonzero((homes != DROPPED) & ~in_train)
        by_priority = np.concatenate([outside, np.flatnonzero(in_train)])
        if dataset.dedup_column:  # a null, whose hash is zero, equals nothing
            by_priority = by_priority[census.contents[by_priority].any(axis=1)]
        samples, originals = choose.repeats(by_priority, census.contents)
        homes[samples] = DROPPED
        yield Duplicates("same content", samples, originals)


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
    return gather(inputs, census.lengths, Bounds(bounds.samples, size))


def _pieces(samples: Samples, census: Census) -> Iterator[tuple[str, list[Piece]]]:
    ends = np.cumsum([count for item in census.inputs for count, _ in item.chunks])
    by_chunk = iter(np.split(samples, np.searchsorted(samples, ends)))
    for item in census.inputs:
        taken = [(next(by_chunk), count, full) for count, full in item.chunks]
        yield item.name, [Piece(own, full and len(own) == n) for own, n, full in taken if len(own)]
