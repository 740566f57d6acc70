"""Decides splits and curation, and gives each shard a recipe. It reads no shard's data."""

import hashlib
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.dataset import Dataset
from shardwright.core.parts.part import Part, all_chunks, gather_parts
from shardwright.core.parts.writer import hashes_of, write_arrow
from shardwright.core.recipes import RECIPES, Locator, Recipe, Samples
from shardwright.core.samples.columns import KEY, PACKED, POSITION
from shardwright.core.samples.families import family_keys
from shardwright.core.samples.hashing import Hashes, hash_bytes
from shardwright.index.criteria import OwnColumns, check_sizes, open_test_sets
from shardwright.index.curate import Columns
from shardwright.index.drop_reasons import DropReasons, summary
from shardwright.index.dropped import LATE_FILE, Tally, drops_by_input, joined, late_drops
from shardwright.index.planner import InputShape, PlanInput, make_plan
from shardwright.storage.build import Build
from shardwright.storage.cache.entries import entry_name
from shardwright.storage.inputs.bad_files import allow_bad
from shardwright.storage.stage_files import (
    CURATION,
    SCAN,
    PlannedShard,
    PlannedSplit,
)
from shardwright.util.errors import BuildError
from shardwright.util.files import digest
from shardwright.workflow.convert.warnings import part_warnings
from shardwright.workflow.schemas import output_of


def plan_shards(build: Build, threads: int) -> dict[str, PlannedSplit]:
    dataset = build.dataset
    output = output_of(build)
    parts = gather_parts(build)
    for item, part in zip(build.listing.inputs, parts, strict=True):
        if "bad" in part.meta:
            allow_bad(item, part.meta["bad"], dataset)

    own, tests = OwnColumns(build, parts, output), open_test_sets(build, output.schema)
    if dataset.decontaminate and dataset.decontaminate.near:
        check_sizes(own, tests.values(), dataset.decontaminate.column)
    indexes = Indexes(parts, dataset, own, tests)
    plan = make_plan(indexes.plan_input, dataset, output.bounds, threads)
    drop_reasons = DropReasons(dataset, parts, indexes.positions, own, tests)
    late = joined([indexes.undecodable, *drop_reasons.drops(plan)])
    build.save(CURATION, summary(plan) if dataset.curates else None)
    tally = Tally()
    for drops in drops_by_input(build, parts, late):
        tally.add(drops)
    try:
        tally.check(sum(part.meta.get("read", 0) for part in parts), dataset.max_rejected)
    except BuildError as error:  # there will be no summary, and a warning may tell the cause
        warnings = [*build.load(SCAN)["warnings"], *part_warnings(parts)][:10]
        raise BuildError(*error.args, *(f"  warning: {line}" for line in warnings)) from None
    write_arrow(build.scratch / LATE_FILE, late)

    shards = Shards(parts, indexes, build.load(SCAN)["encoding"])
    splits: dict[str, PlannedSplit] = {}
    with (build.scratch / RECIPES).open("wb") as file:
        for name, layout in plan.splits.items():
            described = []
            for samples in [*layout.shards, layout.rest] if len(layout.rest) else layout.shards:
                recipe, shard = shards.describe(samples, name, file.tell())
                described.append(shard)
                file.write(recipe.tobytes())
            splits[name] = {"shards": described, "rest": len(layout.rest)}
    return splits


def _hash_keys(keys: pa.ChunkedArray) -> Hashes:
    return np.concatenate([hash_bytes(c.to_pylist()) for c in keys.cast(pa.binary()).chunks])


def _keys_may_repeat(parts: Sequence[Part]) -> bool:
    """False if each part's keys ascend, and no two parts of a split overlap in them."""
    ranges = []
    for part in parts:
        if part.samples:
            if not (ends := part.meta.get("key_range")):
                return True
            ranges.append((part.split, *ends))
    for (split, _, last), (next_split, first, _) in pairwise(sorted(ranges)):
        if split == next_split and first <= last:
            return True
    return False


class Indexes:
    """What the planner needs of all parts' indexes, as flat arrays with a row a sample."""

    def __init__(
        self,
        parts: Sequence[Part],
        dataset: Dataset,
        columns: OwnColumns,
        tests: Mapping[str, Columns],
    ) -> None:
        total = int(columns.starts[-1])
        needs_keys = dataset.shuffle or dataset.split or _keys_may_repeat(parts)
        packs = any(step.settings.packs for step in dataset.steps)
        lengths = np.empty(total, np.int64)
        keys = np.empty((total, 2), np.uint64) if needs_keys else None
        contents = np.empty((total, 2), np.uint64) if dataset.dedup == "content" else None
        self.positions = np.empty(total if needs_keys or dataset.dedup else 0, np.int64)
        """Each sample's place in its input, for the reason of its duplicates."""
        self.weights = np.ones(total, np.int32) if packs else None
        """How many source samples each stored one holds."""
        arrays = {KEY: keys, "content": contents, PACKED: self.weights}
        names = ["length", POSITION, *(name for name, array in arrays.items() if array is not None)]

        rejected, families = [], []
        for part, start in zip(parts, columns.starts.tolist(), strict=False):
            if not part.samples:
                continue
            index, own = part.index(*names), slice(start, start + part.samples)
            lengths[own] = index["length"].to_numpy()
            if len(self.positions):
                self.positions[own] = index[POSITION].to_numpy()
            if keys is not None:
                texts = index[KEY]
                keys[own] = _hash_keys(texts)
                if dataset.split and (origins := family_keys(texts)) is not texts:
                    families.append((own, _hash_keys(origins)))
            if contents is not None:
                contents[own] = hashes_of(index["content"])
            if self.weights is not None:
                self.weights[own] = pc.list_value_length(index[PACKED]).to_numpy()
            rejected += [(start + row, why) for row, why in part.added.get("rejected", [])]

        numbers = np.array([sample for sample, _ in rejected], np.int64)
        reasons = pa.array([reason for _, reason in rejected], pa.string())
        self.undecodable = late_drops(numbers, "rejected", reasons)
        shapes = [
            InputShape(
                part.name,
                part.split,
                [(c["samples"], c["full"]) for c in part.meta.get("chunks", [])],
            )
            for part in parts
        ]
        by_family = keys
        if keys is not None and families:
            by_family = keys.copy()
            for own, hashes in families:
                by_family[own] = hashes
        self.plan_input = PlanInput(
            shapes, columns, lengths, keys, contents, numbers, by_family, tests
        )


class Shards:
    """Says of each planned shard how it is made: by linking a chunk, or as a cache entry."""

    def __init__(self, parts: Sequence[Part], indexes: Indexes, encoding: str) -> None:
        self._chunks = all_chunks(parts)
        self._locator = Locator(
            [chunk.samples for chunk in self._chunks], indexes.plan_input.lengths
        )
        self._weights = indexes.weights
        self._encoding = encoding
        # By content where that is known: an input that was only touched then causes no merge.
        # Otherwise by the entry and its CRCs, as a user's step may not repeat itself exactly.
        contents = [
            int(digest(part.meta.get("content") or [part.folder.name, chunk], number), 16)
            for part in parts
            for number, chunk in enumerate(part.meta.get("chunks", []))
        ]
        self._contents: NDArray[np.uint64] = np.array(contents, np.uint64)

    def describe(self, samples: Samples, split: str, offset: int) -> tuple[Recipe, PlannedShard]:
        recipe, weights = self._locator.recipe(samples), self._weights
        shard: PlannedShard = {
            "samples": len(samples),
            "source_samples": len(samples) if weights is None else int(weights[samples].sum()),
            "bytes": int(recipe["length"].sum()),
            "recipe": (offset, len(recipe)),
        }
        if self._can_link(recipe, len(samples)):
            return recipe, shard | {"chunk": int(recipe["chunk"][0])}
        runs = self._contents[recipe["chunk"]], recipe["row"], recipe["count"]
        content = hashlib.sha256(b"".join(column.tobytes() for column in runs)).hexdigest()
        return recipe, shard | {"entry": entry_name("shards", split, self._encoding, content)}

    def _can_link(self, recipe: Recipe, samples: int) -> bool:
        chunk = self._chunks[recipe["chunk"][0]]
        return len(recipe) == 1 and samples == chunk.samples and chunk.sha256 is not None
