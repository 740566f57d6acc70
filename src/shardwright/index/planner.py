"""Plans the ordered shards of each split from the indexes of all parts."""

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
from shardwright.index.cosines import SampleMatches
from shardwright.index.curate import DROPPED, Columns, Curator, Matched, Outranked, SplitIds
from shardwright.index.layout import Piece, ShardLayout, cut, gather, merge_up, spread


class InputShape(NamedTuple):
    """An input, as far as the planner needs to know it."""

    name: str
    split: str
    chunks: Sequence[tuple[int, bool]]
    """Each file of its part: how many samples it holds, and whether it is full."""


@dataclass(frozen=True)
class PlanInput:
    """Everything that the planner knows. The arrays have one row a stored sample."""

    inputs: Sequence[InputShape]
    columns: Columns
    lengths: NDArray[np.int64]
    keys: Hashes | None
    """None if they are known to be unique, and neither `split` nor `shuffle` goes by them."""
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
    """The shards of each split, and the samples that were left out."""

    splits: dict[str, ShardLayout]
    assigned: SplitIds
    """Each sample's split, before duplicates and curation left any out."""
    matched: list[Matched]
    outranked: Outranked | None


def make_plan(stored: PlanInput, dataset: Dataset, bounds: Bounds, threads: int = 1) -> Plan:
    """Assign splits, drop repeated keys, curate, and lay out what is left in shards."""
    assigned = _assign_splits(stored, dataset)
    split_ids = assigned.copy()
    matched = list(_drop_repeated_keys(stored, dataset, split_ids))
    curator = Curator(dataset, split_ids, stored.columns, threads)
    if dataset.decontaminate:
        matched += curator.decontaminate(dataset.decontaminate, stored.tests)
    if stored.contents is not None:
        matched.append(curator.dedup_content(stored.contents))
    if isinstance(dataset.dedup, DedupColumn):
        matched.append(curator.dedup_column(dataset.dedup))
    outranked = curator.top(dataset.top) if dataset.top else None
    splits = {
        name: _lay_out(np.flatnonzero(split_ids == number), name, stored, dataset, bounds)
        for number, name in enumerate(dataset.splits)
    }
    return Plan(splits, assigned, matched, outranked)


def _assign_splits(stored: PlanInput, dataset: Dataset) -> SplitIds:
    names = dataset.splits
    split_ids = np.repeat(
        np.array([names.index(item.split) for item in stored.inputs], np.int16),
        [sum(count for count, _ in item.chunks) for item in stored.inputs],
    )
    if dataset.split:
        in_train = split_ids == names.index("train")
        keys = stored.keys if stored.families is None else stored.families
        assert keys is not None
        shares = choose.shares(keys, dataset.seed, dataset.split, dataset.source.earlier_splits)
        for name, chosen in shares.items():
            split_ids[in_train & chosen] = names.index(name)
    split_ids[stored.rejected] = DROPPED
    return split_ids


def _drop_repeated_keys(
    stored: PlanInput, dataset: Dataset, split_ids: SplitIds
) -> Iterator[Matched]:
    if stored.keys is None:
        return
    for number in range(len(dataset.splits)):
        matches = SampleMatches(*choose.repeats(np.flatnonzero(split_ids == number), stored.keys))
        split_ids[matches.samples] = DROPPED
        yield Matched("repeated key", matches)


def _lay_out(
    samples: Samples, split: str, stored: PlanInput, dataset: Dataset, bounds: Bounds
) -> ShardLayout:
    """Divide one split's samples into shards, in the way that the output asks for."""
    factor, remainder = dataset.output.evenness()
    if dataset.shuffle:
        assert stored.keys is not None
        samples = choose.shuffled(samples, stored.keys, dataset.seed)
    if remainder == "spread" and split == "train":
        assert bounds.samples is not None
        return spread(samples, bounds.samples, factor)
    if dataset.shuffle:
        return cut(samples, stored.lengths, bounds)
    inputs = list(_pieces(samples, stored))
    if dataset.output.merges_remainders:
        return merge_up(inputs, stored.lengths, bounds)
    size = dataset.output.gathered_bytes() or bounds.bytes
    return gather(
        inputs, stored.lengths, Bounds(bounds.samples, size), dataset.output.gathers_large
    )


def _pieces(samples: Samples, stored: PlanInput) -> Iterator[tuple[str, list[Piece]]]:
    """Yield each input's name, and what `samples` takes from each file of its part."""
    ends = np.cumsum([count for item in stored.inputs for count, _ in item.chunks])
    by_chunk = iter(np.split(samples, np.searchsorted(samples, ends)))
    for item in stored.inputs:
        pieces = []
        for count, full in item.chunks:
            taken = next(by_chunk)
            if len(taken):
                pieces.append(Piece(taken, full and len(taken) == count))
        yield item.name, pieces
