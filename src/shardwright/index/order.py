"""Puts a split's samples in order, for `shuffle` and `output.group_by`, and lays them out."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.curation import Criterion, Window
from shardwright.core.bounds import Bounds
from shardwright.core.recipes import Locator, Recipe
from shardwright.core.samples.columns import KEY, class_names
from shardwright.core.samples.hashing import hash_texts, seeded
from shardwright.index import layout
from shardwright.index.columns import Column
from shardwright.index.criteria import check_criterion, with_embedded
from shardwright.index.layout import Shard
from shardwright.index.selection import SampleIndex
from shardwright.storage.result.manifest import Group
from shardwright.util.errors import BuildError

MOST_GROUPS = 10_000
GROUPS = f"SELECT value, count(*) FROM kept GROUP BY value LIMIT {MOST_GROUPS + 1}"


class Arranger:
    """Streams samples in the order of their group, their leaf, and their rank or number.

    A leaf is what is mixed within itself: an input, a window of inputs, or all of them.
    """

    def __init__(self, index: SampleIndex, bounds: Bounds) -> None:
        self._index, self._bounds, self._dataset = index, bounds, index.build.dataset
        self._chunks = [
            layout.Chunk(number, part.name, chunk["samples"], chunk["full"])
            for number, part in enumerate(index.parts)
            for chunk in part.meta.get("chunks", [])
        ]
        self.locator = Locator([chunk.samples for chunk in self._chunks])

    def groups(self, split: str) -> Iterator[tuple[Group, Iterator[Shard]]]:
        """Yield the shards of each group. Without `group_by` there is one, unless it is empty."""
        groups, (leaf_of, ranks) = self._groups(split), self._leaves(split)
        blocks = self._blocks(split, groups, leaf_of) if groups else ()
        for number, own in layout.by_label(blocks):
            leaves = ((ranks[leaf], runs) for leaf, runs in layout.by_label(own))
            yield groups[number].value, self._lay_out(split, leaves, groups[number].samples)

    def _spreads(self, split: str) -> bool:
        return split == "train" and self._dataset.output.evenness()[1] == "spread"

    def _lay_out(
        self, split: str, leaves: Iterator[tuple[int, layout.Runs]], samples: int
    ) -> Iterator[Shard]:
        output, bounds, shuffle = self._dataset.output, self._bounds, self._dataset.shuffle
        blocks = chain.from_iterable(runs for _, runs in leaves)
        if self._spreads(split):
            assert bounds.samples is not None
            shards = layout.spread(blocks, samples, bounds.samples, output.evenness()[0])
        elif shuffle or output.merges_remainders:
            shards = layout.merge_up(leaves, None if shuffle else self._chunks, bounds)
        else:
            gathered = Bounds(bounds.samples, output.gathered_bytes() or bounds.bytes)
            scratch = self._index.build.scratch
            shards = layout.gather(blocks, self._chunks, gathered, output.gathers_large, scratch)
        return map(self._at_random, shards) if isinstance(shuffle, Window) else shards

    def _at_random(self, shard: Shard) -> Shard:
        """Give a full shard a place that depends only on its first sample and the seed."""
        if shard.place == layout.REST:
            return shard
        first = self.locator.samples(shard.recipe[:1])[0]
        chunk = self._chunks[shard.recipe["chunk"][0]]
        row = first - self._index.columns.starts[chunk.part]
        return shard._replace(place=(0, layout.rank(f"{self._dataset.seed} {chunk.name} {row}")))

    def _leaves(self, split: str) -> tuple[NDArray[np.int64], list[int]]:
        """Return the leaf of each part, and the rank of each leaf."""
        parts, shuffle = self._index.parts, self._dataset.shuffle
        by_rank = self._dataset.output.merges_remainders and not self._spreads(split)
        if shuffle is True or not (shuffle or by_rank):
            return np.zeros(len(parts), np.int64), [0]
        origins = {split, "train"} if split in self._dataset.shares else {split}
        ranked = sorted((layout.rank(p.name), n) for n, p in enumerate(parts) if p.split in origins)
        ranks, numbers = [rank for rank, _ in ranked], [number for _, number in ranked]
        starts = layout.windows(ranks, shuffle.window) if shuffle else list(range(len(ranks)))
        leaf_of = np.zeros(len(parts), np.int64)
        for leaf, (start, stop) in enumerate(pairwise([*starts, len(ranks)])):
            leaf_of[numbers[start:stop]] = leaf
        return leaf_of, [ranks[start] for start in starts if ranks]

    def _groups(self, split: str) -> list["_Group"]:
        """Return the groups in the order of their values, with null last."""
        name = self._dataset.output.group_by
        if name is None:
            samples = self._index.count(split)
            return [_Group(None, None, samples)] if samples else []
        criterion = Criterion(name, "category")
        found = self._index.database.run(GROUPS, kept=self._index.kept(split, value=criterion))
        if len(found) > MOST_GROUPS:
            raise BuildError(
                f"output.group_by: '{name}' has more than {MOST_GROUPS:,} values in `{split}`, and "
                "each would get a shard of its own. Group by a coarser column. To keep samples on "
                "one side of a split, use `split.group`."
            )
        field = check_criterion(with_embedded(self._dataset, self._index.schema), criterion)
        values = texts = pa.array([text for text, _ in found], pa.string())
        if (pa.types.is_integer(field.type) or field.type == pa.bool_()) and not class_names(field):
            values = texts.cast(field.type)
        order = pc.sort_indices(values).to_pylist()
        return [_Group(values[at].as_py(), *found[at]) for at in order]

    def _blocks(
        self, split: str, groups: list["_Group"], leaf_of: NDArray[np.int64]
    ) -> Iterator[tuple[int, tuple[int, Recipe]]]:
        """Yield the samples in order, in blocks that share a group and a leaf."""
        index, group_by, shuffle = self._index, self._dataset.output.group_by, self._dataset.shuffle
        wanted: dict[str, Column] = {"length": "length"}
        if group_by:
            wanted["value"] = Criterion(group_by, "category")
        if shuffle:
            wanted["key"] = KEY
        texts = pa.array([group.text for group in groups], pa.string())
        leaves = int(leaf_of.max()) + 1

        def labelled(batch: pa.RecordBatch) -> pa.RecordBatch:
            labels = leaf_of[index.columns.owners(batch["sample"].to_numpy())]
            if group_by:
                labels += pc.index_in(batch["value"], texts).to_numpy().astype(np.int64) * leaves
            rows = batch.select(["sample", "length"]).append_column("label", pa.array(labels))
            if not shuffle:
                return rows
            ranks = seeded(hash_texts(batch["key"]), self._dataset.seed, "shuffle")
            return rows.append_column("rank", pa.array(ranks))

        parts = np.argsort(leaf_of, kind="stable").tolist()
        batches: Iterator[pa.RecordBatch] = map(labelled, index.kept(split, parts, **wanted))
        if shuffle or group_by:
            order = "label, rank, sample" if shuffle else "label, sample"
            query = f"SELECT sample, length, label FROM kept ORDER BY {order}"
            batches = index.database.stream(query, kept=batches)
        for batch in batches:
            runs = self.locator.runs(batch["sample"].to_numpy(), batch["length"].to_numpy())
            for label, own in layout.cut_where_it_changes(batch["label"].to_numpy(), runs):
                yield label // leaves, (label % leaves, own)


class _Group(NamedTuple):
    value: Group
    text: str | None
    samples: int
