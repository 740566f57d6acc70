"""Lets `convert` write the shards that neighbouring inputs fill, while it holds their samples.

A merge would read and inflate those inputs again. Which samples share a shard is a guess, from the
inputs' sizes. But a shard's entry is named by the samples that it does hold, so the plan finds it
only if the guess was right, and otherwise schedules the merge.
"""

from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.core.output import Encoded, Output
from shardwright.core.parts.part import PartMeta, ShardMeta, chunk_ids, shard_entry
from shardwright.core.parts.writer import BoundedFile
from shardwright.core.recipes import RUN
from shardwright.core.samples.columns import KEY
from shardwright.index import layout
from shardwright.index.planner import selections
from shardwright.index.selections.repeats import RepeatedKeys
from shardwright.storage.build import Build
from shardwright.storage.cache.entries import Draft
from shardwright.storage.inputs.input import Input
from shardwright.storage.stage_files import SCAN
from shardwright.util.files import remove

LEAST_INPUT_BYTES = 32 << 20
"""A smaller input costs little to merge."""


def writes_early(build: Build) -> bool:
    """Whether a merge would cost as much as converting, and the plan can be foreseen."""
    dataset, source, output = build.dataset, build.dataset.source, build.dataset.output
    quick = all(step.settings.mb_per_second >= source.mb_per_second for step in dataset.steps)
    in_order = not (dataset.shuffle or output.group_by or output.evenness()[1] == "spread")
    keeps_all = all(isinstance(selection, RepeatedKeys) for selection in selections(build))
    return source.has_byte_ranges and quick and output.has_early_shards and in_order and keeps_all


def leaf_of(item: Input) -> tuple[str, int]:
    """An input's place among the leaves of all splits' trees."""
    return item.split, layout.rank(item.name)


class _Tree(NamedTuple):
    """The leaves of one split."""

    ranks: list[int]
    sizes: NDArray[np.int64]
    ours: NDArray[np.bool_]


class _Shard:
    def __init__(self, draft: Draft, output: Output[Any]) -> None:
        self.draft, path = draft, draft.folder / f"shard{output.suffix}"
        self.file = BoundedFile(output.create_shard(path), output.bounds)
        self.rows: dict[int, range] = {}
        """Those that it holds of each part, by the part's number in the job."""


class EarlyShards:
    """Takes the samples of one job's inputs, in the order of their leaves.

    A node's shard is opened at its first leaf. Samples go to the lowest node whose shard is open.
    """

    def __init__(self, build: Build, output: Output[Any], items: Iterable[Input]) -> None:
        self._build, self._output = build, output
        self._ours = {leaf_of(item) for item in items if item.size >= LEAST_INPUT_BYTES}
        self._guessing = len(self._ours) > 1
        self._trees: dict[str, _Tree] = {}
        """By split."""
        self._open: list[_Shard] = []
        self._full: list[_Shard] = []
        """These wait for the current part, on which their names depend."""
        self._rows = 0
        """Of the current part, so far."""
        self._keys: list[pa.Array] = []
        """Those of its rows that came while a shard was open."""
        self._last_keys: list[pa.Array] = []
        """Of the part before it."""
        self._chunk_ids: list[int] = []
        """Of all parts before it."""
        self._shards_seen, self._bytes_seen = 0.0, 0
        """How many shards the parts would fill, and the bytes of their inputs."""

    def write(self, item: Input, encoded: Encoded) -> None:
        batch = encoded.batch
        if not self._guessing or not len(batch):
            return
        fill = self._output.bounds.share(len(batch), int(encoded.lengths.sum()))
        if not self._rows:
            seen = self._bytes_seen
            fill_per_byte = self._shards_seen / seen if seen else fill / batch.nbytes
            for _ in range(self._shards_from(item, fill_per_byte)):
                self._open.append(_Shard(Draft(self._build.cache.drafts), self._output))
        if self._open:
            self._keys.append(batch[KEY])
            self._fill(encoded)
        self._rows += len(batch)
        self._shards_seen += fill

    def _fill(self, encoded: Encoded) -> None:
        part, start = len(self._chunk_ids), 0
        while self._open and start < len(encoded.batch):
            shard = self._open[-1]
            stop = shard.file.take(encoded, start)
            if stop > start:
                first = shard.rows[part].start if part in shard.rows else self._rows + start
                shard.rows[part] = range(first, self._rows + stop)
            if shard.file.full:
                meta = ShardMeta(data=shard.file.close(), samples=shard.file.samples)
                shard.draft.meta.update(meta)
                self._full.append(self._open.pop())
            start = stop

    def end_part(self, item: Input, entry: str, meta: PartMeta) -> None:
        """Commit the shards that a part has filled."""
        if not self._rows:
            return
        keys = pa.chunked_array(self._last_keys + self._keys, pa.string())
        self._rows, self._last_keys, self._keys = 0, self._keys, []
        self._bytes_seen += item.size
        # The plan drops a repeated key, and other inputs are likely to have some too.
        self._guessing = len(keys.unique()) == len(keys)
        ids = chunk_ids(entry, meta)
        if not self._guessing or len(ids) != 1:  # a bad input has no chunk, and a large one several
            self.discard()
            return
        self._chunk_ids += ids
        while self._full:
            shard = self._full.pop()
            self._build.cache.commit(self._entry(shard, item.split), shard.draft)

    def discard(self) -> None:
        """Remove the shards that are not in the cache."""
        for shard in self._open:
            with suppress(Exception):  # a failed write may have left it in any state
                shard.file.close()  # NFS cannot remove the folder of an open file
        for shard in self._open + self._full:
            remove(shard.draft.folder)
        self._open, self._full = [], []

    def _shards_from(self, item: Input, fill_per_byte: float) -> int:
        """Guess how many shards we fill for the nodes that begin with this input."""
        if item.split not in self._trees:
            inputs = (one for one in self._build.listing.inputs if one.split == item.split)
            leaves = sorted((leaf_of(one), one.size) for one in inputs)
            self._trees[item.split] = _Tree(
                ranks=[rank for (_, rank), _ in leaves],
                sizes=np.array([size for _, size in leaves]),
                ours=np.array([leaf in self._ours for leaf, _ in leaves]),
            )
        ranks, sizes, ours = self._trees[item.split]
        counts = layout.shards_by_first_leaf(ranks, sizes * fill_per_byte, ours)
        return counts[bisect_left(ranks, layout.rank(item.name))]

    def _entry(self, shard: _Shard, split: str) -> str:
        runs = [(part, rows.start, len(rows), 0) for part, rows in shard.rows.items()]
        ids = np.array(self._chunk_ids, np.uint64)
        return shard_entry(split, self._encoding, ids, np.array(runs, RUN))

    @cached_property
    def _encoding(self) -> str:
        return self._build.load(SCAN)["encoding"]
