"""Writes `keys.parquet`, which `core/parts/shard_keys.py` describes."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shardwright.core.database import BATCH_ROWS, Database, Rebatcher
from shardwright.core.parts.part import Part
from shardwright.core.parts.shard_keys import FILE
from shardwright.core.recipes import RUN, Locator, Samples, read_recipe
from shardwright.core.samples.columns import KEY, joined_bytes
from shardwright.index.columns import Columns
from shardwright.storage.result.manifest import ShardEntry
from shardwright.storage.stage_files import PlannedShard

SCHEMA = pa.schema({KEY: pa.string()})
RUNS_AT_ONCE = 1 << 18
IN_PLACE = "SELECT key FROM keys JOIN places USING (sample) ORDER BY place"

Shards = Sequence[tuple[ShardEntry, PlannedShard]]


def write_keys(
    folder: Path,
    parts: Sequence[Part],
    columns: Columns,
    splits: Sequence[Shards],
    database: Database,
) -> None:
    """Write the file, if any shard needs it.

    Each such shard's entry gets `keys`, a digest by which its row group is found too.
    """
    if all(part.meta.get("keys_intact", True) for part in parts):
        return
    finder, seen = _Finder(parts, columns, database), set()
    options = {
        "compression": "zstd",
        "use_dictionary": False,
        "column_encoding": "DELTA_BYTE_ARRAY",
    }
    with (folder / FILE).open("wb") as file, pq.ParquetWriter(file, SCHEMA, **options) as writer:
        for shards in splits:
            for entry, keys in finder.keys_of(shards):
                entry["keys"] = _digest(keys)
                if entry["keys"] not in seen:
                    seen.add(entry["keys"])
                    writer.write_table(pa.table([keys], schema=SCHEMA), row_group_size=len(keys))
                del keys  # before the next shard's are read


def _digest(keys: pa.ChunkedArray) -> str:
    checksum = hashlib.sha256()
    for some in keys.chunks:
        checksum.update(joined_bytes(some))
    for some in keys.chunks:
        checksum.update(pc.binary_length(some).to_numpy().data)
    return checksum.hexdigest()[:16]


class _Finder:
    def __init__(self, parts: Sequence[Part], columns: Columns, database: Database) -> None:
        self._columns, self._database = columns, database
        self._intact = np.array([part.meta.get("keys_intact", True) for part in parts])
        self._locator = Locator([chunk.samples for part in parts for chunk in part.chunks])

    def keys_of(self, shards: Shards) -> Iterator[tuple[ShardEntry, pa.ChunkedArray]]:
        """Yield those of one split's shards that lack keys, each with its keys in order."""
        lacking = [(entry, shard) for entry, shard in shards if self._lacks_keys(shard)]
        if not lacking:
            return
        wanted, ascending, last = np.zeros(len(self._columns), bool), True, -1
        for samples in self._samples([shard for _, shard in lacking]):
            wanted[samples] = True
            ascending &= last < samples[0] and bool((samples[:-1] < samples[1:]).all())
            last = samples[-1]
        keys = self._columns.scan({"key": KEY}, lambda start, stop: wanted[start:stop])
        if not ascending:
            places = self._places([shard for _, shard in lacking])
            keys = self._database.stream(IN_PLACE, keys=keys, places=places)
        rows = Rebatcher(batch.select(["key"]) for batch in keys)
        for entry, shard in lacking:
            # Parquet's pages follow the chunks, so those must not depend on how the rows came.
            counts = np.diff([*range(0, shard["samples"], BATCH_ROWS), shard["samples"]])
            yield entry, pa.chunked_array(rows.next(n)["key"].combine_chunks() for n in counts)

    def _lacks_keys(self, shard: PlannedShard) -> bool:
        owners = map(self._columns.owners, self._samples([shard]))
        return not self._intact.any() or not all(self._intact[own].all() for own in owners)

    def _samples(self, shards: Sequence[PlannedShard]) -> Iterator[Samples]:
        for offset, runs in (shard["recipe"] for shard in shards):
            for start in range(0, runs, RUNS_AT_ONCE):
                some = offset + start * RUN.itemsize, min(RUNS_AT_ONCE, runs - start)
                yield self._locator.samples(read_recipe(self._database.scratch, *some))

    def _places(self, shards: Sequence[PlannedShard]) -> Iterator[pa.RecordBatch]:
        start = 0
        for samples in self._samples(shards):
            yield pa.record_batch({"sample": samples, "place": start + np.arange(len(samples))})
            start += len(samples)
