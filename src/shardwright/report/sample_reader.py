"""Reads any of a build's stored samples, written or not, by its number in input order."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.core.output import Output
from shardwright.core.parts.damage import Inspector
from shardwright.core.parts.part import Part, all_chunks
from shardwright.core.recipes import Locator, Samples
from shardwright.core.samples.columns import KEY, make_batch
from shardwright.core.samples.hashing import seeded
from shardwright.core.samples.nested import recast
from shardwright.index.columns import OwnColumns
from shardwright.index.selection import SPLITS_FILE
from shardwright.storage.build import Build
from shardwright.storage.result.manifest import ShardEntry
from shardwright.util.files import scratch_folder

MAX_SAMPLE_BYTES = 64 << 20
"""A larger sample is not fetched."""


class SampleReader:
    """`columns` are those that the output gives back."""

    def __init__(
        self, build: Build, parts: Sequence[Part], output: Output[Any], columns: pa.Schema
    ) -> None:
        self.build, self.parts, self.output, self.columns = build, parts, output, columns
        self._chunks = all_chunks(parts)
        self._inspector = Inspector(build, self._chunks)
        self._locator = Locator([chunk.samples for chunk in self._chunks])
        self.index = OwnColumns(build, parts, output)
        self.starts = self.index.starts
        """The number of each part's first sample, and then the total."""
        self._split_of = np.load(build.scratch / SPLITS_FILE)

    def written_to(self, split: str) -> NDArray[np.bool_]:
        """Return a mask of the samples that are in the shards of `split`."""
        return self._split_of == self.build.dataset.splits.index(split)

    def by_part(self, flags: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
        """Split a mask over all samples into one for each part."""
        return np.split(flags, self.starts[1:-1])

    def draw(self, among: Samples, count: int) -> Samples:
        """Draw up to `count` samples at random, by the dataset's seed."""
        numbers = np.arange(min(len(among), 8 * count), dtype=np.uint64)[:, None]
        hashes = seeded(numbers, self.build.dataset.seed, "report")
        if len(numbers) == len(among):  # few enough to shuffle them all
            places = np.argsort(hashes)
        else:
            places = (hashes % np.uint64(len(among))).astype(np.int64)
        return among[list(dict.fromkeys(places.tolist()))[:count]]

    def fetch(self, wanted: Samples) -> Iterator[tuple[Samples, pa.RecordBatch]]:
        """Yield the wanted samples in batches, each with the numbers of its rows.

        They go through a temporary shard, since any output can merge one and read it back.
        """
        if not len(wanted):
            return
        rows = self.index.take(np.unique(wanted), key=KEY, length="length")
        rows = rows.filter(rows["length"].to_numpy() <= MAX_SAMPLE_BYTES)
        if not len(rows):
            return
        samples, keys = rows["sample"].to_numpy(), rows["key"].to_pylist()
        recipe = self._locator.runs(samples, rows["length"].to_numpy())
        sources = [self._chunks[number] for number in np.unique(recipe["chunk"])]
        self._inspector.check_shown(map(self.output.checked_before_merge, sources))
        with scratch_folder(self.build.scratch) as scratch:
            try:
                path, start = Path(scratch, f"drawn{self.output.suffix}"), 0
                written = self.output.merge(recipe, self._chunks, path)
                entry = {key: value for key, value in written.items() if key != "beside"}
                shard = cast(ShardEntry, {**entry, "samples": len(samples), **written["beside"]})
                for batch in self.output.restore(path.parent, shard, self.columns):
                    own = slice(start, start + len(batch))
                    start = own.stop
                    arrays = [recast(batch[field.name], field.type) for field in self.columns]
                    yield samples[own], make_batch(self.columns, arrays, keys[own], samples[own])
            except Exception:  # a corrupt file is the likely cause, and has its own message
                self._inspector.check(sources)
                raise
