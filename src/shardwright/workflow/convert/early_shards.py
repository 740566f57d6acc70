"""Lets `convert` write the shards that neighbouring inputs fill, while it holds their samples.

A merge would read and inflate those inputs again. Which samples share a shard is a guess, from the
inputs' sizes. But a shard's entry is named by the samples that it does hold, so the plan finds it
only if the guess was right, and otherwise schedules the merge.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, cast

import numpy as np

from shardwright.core.output import Encoded, Output
from shardwright.core.parts.part import PartMeta, ShardMeta, chunk_ids, shard_entry
from shardwright.core.parts.writer import BoundedFile
from shardwright.core.recipes import RUN
from shardwright.index import layout
from shardwright.index.planner import selections
from shardwright.storage.build import Build
from shardwright.storage.cache.entries import Draft
from shardwright.storage.inputs.input import Input
from shardwright.storage.stage_files import SCAN
from shardwright.util.files import remove

LEAST_INPUT_BYTES = 32 << 20
"""A smaller input costs little to merge."""


def writes_early(build: Build) -> bool:
    """Whether parts refer to their inputs, and their samples go up the hash tree as they are."""
    dataset, output = build.dataset, build.dataset.output
    in_order = not (dataset.shuffle or output.group_by or output.evenness()[1] == "spread")
    as_read = not dataset.steps and len(selections(build)) == 1  # the one for repeated keys
    return dataset.source.has_byte_ranges and output.merges_remainders and in_order and as_read


def leaf_of(item: Input) -> tuple[str, int]:
    """An input's place among the leaves of all splits' trees."""
    return item.split, layout.rank(item.name)


class _Shard:
    def __init__(self, draft: Draft, output: Output[Any]) -> None:
        self.draft = draft
        self.file = BoundedFile(
            output.create(draft.folder / f"shard{output.suffix}"), output.bounds
        )
        self.runs: dict[str, range] = {}
        """The rows that it holds of each part."""


class EarlyShards:
    """Takes the samples of one job's inputs, in the order of their leaves.

    A node's shard is opened at its first leaf. Samples go to the lowest node whose shard is open.
    """

    def __init__(self, build: Build, output: Output[Any], items: Iterable[Input]) -> None:
        self._build, self._output = build, output
        self._sizes = {leaf_of(item): item.size for item in items if item.size >= LEAST_INPUT_BYTES}
        self._open: list[_Shard] = []
        self._full: list[_Shard] = []
        """These wait for the current part, on which their names depend."""
        self._rows = 0
        """Of the current part, so far."""
        self._filled, self._read = 0.0, 0
        """How many shards the parts so far would fill, and the bytes of their inputs."""

    def write(self, item: Input, part: str, encoded: Encoded) -> None:
        if len(self._sizes) < 2 or not len(encoded.batch):
            return
        fill = self._output.bounds.share(len(encoded.batch), int(encoded.lengths.sum()))
        if not self._rows:
            per_byte = self._filled / self._read if self._read else fill / encoded.batch.nbytes
            for _ in range(self._shards_from(item, per_byte)):
                self._open.append(_Shard(Draft(self._build.cache.drafts), self._output))
        start = 0
        while self._open and start < len(encoded.batch):
            shard = self._open[-1]
            stop = shard.file.take(encoded, start)
            if stop > start:
                first = shard.runs[part].start if part in shard.runs else self._rows + start
                shard.runs[part] = range(first, self._rows + stop)
            if shard.file.full:
                shard.draft.meta.update(
                    ShardMeta(data=shard.file.close(), samples=shard.file.samples)
                )
                self._full.append(self._open.pop())
            start = stop
        self._rows += len(encoded.batch)
        self._filled += fill

    def end_part(self, item: Input, part: str) -> None:
        """Commit the shards that the part filled, now that it is in the cache."""
        if not self._rows:
            return
        self._rows, self._read = 0, self._read + item.size
        if len(self._build.cache.meta(part).get("chunks", [])) != 1:  # it was bad, or large
            self.discard()
        while self._full:
            shard = self._full.pop()
            self._build.cache.commit(self._entry(shard, item.split), shard.draft)

    def discard(self) -> None:
        """Remove the shards that are not in the cache."""
        for shard in self._open:
            shard.file.close()
        for shard in self._open + self._full:
            remove(shard.draft.folder)
        self._open, self._full = [], []

    def _shards_from(self, item: Input, fill_per_byte: float) -> int:
        """Guess how many shards come from nodes that begin with this input, and are all ours."""
        own = leaf_of(item)
        leaves = [leaf for leaf in self._leaves if leaf[0] == item.split]
        if own not in self._sizes:
            return 0
        fills = [self._sizes.get(leaf, math.nan) * fill_per_byte for leaf in leaves]
        return layout.shards_by_first_leaf([rank for _, rank in leaves], fills)[leaves.index(own)]

    @cached_property
    def _leaves(self) -> list[tuple[str, int]]:
        """Our leaves and those next to them, which tell where other jobs' nodes begin."""
        leaves = sorted(map(leaf_of, self._build.listing.inputs))
        ours = [at for at, leaf in enumerate(leaves) if leaf in self._sizes]
        return sorted({leaf for at in ours for leaf in leaves[max(at - 1, 0) : at + 2]})

    def _entry(self, shard: _Shard, split: str) -> str:
        cache, runs = self._build.cache, enumerate(shard.runs.values())
        ids = [chunk_ids(part, cast(PartMeta, cache.meta(part)))[0] for part in shard.runs]
        recipe = np.array([(chunk, rows.start, len(rows), 0) for chunk, rows in runs], RUN)
        return shard_entry(split, self._encoding, np.array(ids, np.uint64), recipe)

    @cached_property
    def _encoding(self) -> str:
        return self._build.load(SCAN)["encoding"]
