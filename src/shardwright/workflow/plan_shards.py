"""Runs the selections, and gives each shard a recipe. It reads no shard's data."""

from collections.abc import Sequence
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow.compute as pc

from shardwright.core.database import Database
from shardwright.core.parts.part import Part, chunk_ids, gather_parts, shard_entry
from shardwright.core.recipes import RECIPES, read_recipe
from shardwright.core.samples.columns import PACKED
from shardwright.index import planner
from shardwright.index.amounts import mix_shares, tokens_by_split
from shardwright.index.dropped import Tally, read_drops, write_drops
from shardwright.index.factor import shards_kept, too_few
from shardwright.index.layout import REST, Place, Shard
from shardwright.index.order import Arranger
from shardwright.index.selection import SPLITS_FILE, SampleIndex
from shardwright.storage.build import Build
from shardwright.storage.inputs.bad_files import allow_bad
from shardwright.storage.stage_files import SCAN, Plan, PlannedShard
from shardwright.util.errors import BuildError
from shardwright.workflow.convert.warnings import part_warnings
from shardwright.workflow.schemas import output_of


def plan_shards(build: Build, database: Database) -> Plan:
    dataset, output, parts = build.dataset, output_of(build), gather_parts(build)
    for item, part in zip(build.listing.inputs, parts, strict=True):
        if "bad" in part.meta:
            allow_bad(item, part.meta["bad"], dataset)
    index = SampleIndex(build, parts, output, database)
    splits: dict[str, list[PlannedShard]] = {}
    held: list[list[PlannedShard]] = []
    curation = None
    if len(index.columns):
        curation = planner.select(index)
        arranger = Arranger(index, output.bounds)
        splits, held = _lay_out(index, arranger)
    starved = bool(held) and not splits["train"]
    if held and not starved:
        _hold_back(index, arranger, [shard for group in held for shard in group])

    packs = any(step.settings.packs for step in dataset.steps)
    write_drops(index, packs)
    read = sum(part.meta.get("read", 0) for part in parts)
    _check_drops(index, read)
    if starved or (splits.get("train") == [] and dataset.output.evenness()[1] != "keep"):
        sizes = [sum(shard["samples"] for shard in group) for group in held]
        raise BuildError(too_few(max(sizes, default=0), dataset.output))
    np.save(build.scratch / SPLITS_FILE, index.split_of)
    written = sum(shard["samples"] for shards in splits.values() for shard in shards)
    if packs:
        packed = (batch["packed"] for batch in index.kept(packed=PACKED))
        written = sum(int(pc.list_value_length(rows).to_numpy().sum()) for rows in packed)
    return Plan(
        splits=splits,
        read=read,
        written=written,
        warnings=index.warnings,
        curation=curation if dataset.curates else None,
        tokens=tokens_by_split(index),
        mix=mix_shares(index),
    )


def _lay_out(
    index: SampleIndex, arranger: Arranger
) -> tuple[dict[str, list[PlannedShard]], list[list[PlannedShard]]]:
    """Return the shards to publish, and those of each group that `factor` holds back."""
    output, held = index.build.dataset.output, []
    splits: dict[str, list[PlannedShard]] = {name: [] for name in index.splits}
    with (index.build.scratch / RECIPES).open("wb") as file:
        recipes = Recipes(file, index.parts, index.build.load(SCAN)["encoding"])
        for name, published in splits.items():
            for group, made in arranger.groups(name):
                placed = list(map(partial(recipes.add, name), made))  # one recipe at a time
                shards = [shard for _, shard in sorted(placed, key=lambda pair: pair[0])]
                for shard in shards if output.group_by else ():
                    shard["group"] = group
                full = sum(place != REST for place, _ in placed)
                count = shards_kept(name, full, len(shards), output)
                published += shards[:count]
                if count < len(shards):
                    held.append(shards[count:])
    return splits, held


def _hold_back(index: SampleIndex, arranger: Arranger, shards: list[PlannedShard]) -> None:
    factor, _ = index.build.dataset.output.evenness()
    goal = f"{factor} more shards" if factor > 1 else "another shard"
    for shard in shards:
        samples = arranger.locator.samples(read_recipe(index.build.scratch, *shard["recipe"]))
        index.drop(samples, "held_back", f"remainder: waiting for enough samples to fill {goal}")


def _check_drops(index: SampleIndex, read: int) -> None:
    build, tally = index.build, Tally()
    for drops in read_drops(build):
        tally.add(drops)
    try:
        tally.check(read, build.dataset.max_rejected)
    except BuildError as error:  # there will be no summary, and a warning may tell the cause
        warnings = [*index.warnings, *build.load(SCAN)["warnings"], *part_warnings(index.parts)]
        raise BuildError(*error.args, *(f"  warning: {line}" for line in warnings[:10])) from None


class Recipes:
    """Saves each shard's recipe, and says how it is made: by linking a chunk, or by a merge."""

    def __init__(self, file: BinaryIO, parts: Sequence[Part], encoding: str) -> None:
        self._file, self._encoding = file, encoding
        self._chunks = [chunk for part in parts for chunk in part.meta.get("chunks", [])]
        ids = [one for part in parts for one in chunk_ids(part.entry, part.meta)]
        self._ids = np.array(ids, np.uint64)

    def add(self, split: str, made: Shard) -> tuple[Place, PlannedShard]:
        recipe = made.recipe
        samples, first = int(recipe["count"].sum()), int(recipe["chunk"][0])
        shard: PlannedShard = {
            "samples": samples,
            "bytes": int(recipe["length"].sum()),
            "recipe": (self._file.tell(), len(recipe)),
        }
        self._file.write(recipe.data)
        chunk = self._chunks[first]
        if len(recipe) == 1 and samples == chunk["samples"] and chunk["data"]["sha256"]:
            shard["chunk"] = first
        else:
            shard["entry"] = shard_entry(split, self._encoding, self._ids, recipe)
        return made.place, shard
