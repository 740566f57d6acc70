"""`keys.parquet`: the keys of the shards that do not hold theirs, with a row group for each.

That is so where an output stores no keys, or had to shorten some.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shardwright.core.parts.part import Part
from shardwright.core.recipes import Recipe, groups, spans
from shardwright.core.samples.columns import KEY, joined_bytes
from shardwright.storage.result.manifest import Manifest, ShardEntry

FILE = "keys.parquet"
FEW_RUNS = 1000
"""The keys of so many runs are sliced out, and those of more are picked one by one."""
SCHEMA = pa.schema({KEY: pa.string()})


def write_keys(
    folder: Path, parts: Sequence[Part], shards: Iterable[tuple[ShardEntry, Recipe]]
) -> None:
    """Write the file, if any shard needs it.

    Each such shard's entry gets `keys`, a digest by which its row group is found too.
    """
    if all(part.meta.get("keys_intact", True) for part in parts):
        return
    finder, seen = _Finder(parts), set()
    with ExitStack() as stack:
        writer = pq.ParquetWriter(
            stack.enter_context((folder / FILE).open("wb")),
            SCHEMA,
            compression="zstd",
            use_dictionary=False,
            column_encoding="DELTA_BYTE_ARRAY",
        )
        stack.enter_context(writer)
        for entry, recipe in shards:
            if (keys := finder.keys(recipe)) is None:
                continue
            checksum = hashlib.sha256(joined_bytes(keys))
            checksum.update(pc.binary_length(keys).to_numpy().data)
            entry["keys"] = checksum.hexdigest()[:16]
            if entry["keys"] not in seen:
                seen.add(entry["keys"])
                writer.write_table(pa.table([keys], schema=SCHEMA), row_group_size=len(keys))


def read_keys(folder: Path, manifest: Manifest, shard: ShardEntry) -> pa.Array | None:
    """Read a shard's keys, or return None if the shard holds its own."""
    if "keys" not in shard:
        return None
    digests = (one.get("keys") for split in manifest["splits"].values() for one in split["shards"])
    group = list(dict.fromkeys(filter(None, digests))).index(shard["keys"])
    with (folder / FILE).open("rb") as file:
        return pq.ParquetFile(file).read_row_group(group)[KEY].combine_chunks()


class _Finder:
    """Holds the keys of the parts that the last shard drew on, as the next one is likely to."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        places = list(_chunk_places(parts))
        self._owners, self._starts = np.array(places, np.int64).reshape(-1, 2).T
        self._held: dict[int, pa.ChunkedArray] = {}

    def keys(self, recipe: Recipe) -> pa.Array | None:
        used = np.unique(self._owners[recipe["chunk"]]).tolist()
        if all(self._parts[number].meta["keys_intact"] for number in used):
            return None
        self._held = {n: self._held.get(n) or self._parts[n].table("index", KEY)[KEY] for n in used}
        owners = self._owners[recipe["chunk"]]
        starts = self._starts[recipe["chunk"]] + recipe["row"]
        if len(recipe) <= FEW_RUNS:
            runs = zip(owners.tolist(), starts.tolist(), recipe["count"].tolist(), strict=True)
            slices = (self._held[owner].slice(start, count) for owner, start, count in runs)
            return pa.concat_arrays([chunk for piece in slices for chunk in piece.chunks])
        rows, taken, places = spans(starts, recipe["count"]), [], []
        for owner, own in groups(np.repeat(owners, recipe["count"])):
            if self._held[owner].num_chunks > 1:  # `take` would join them anew each time
                self._held[owner] = pa.chunked_array([self._held[owner].combine_chunks()])
            taken.append(self._held[owner].chunk(0).take(rows[own]))
            places.append(own)
        return pa.concat_arrays(taken).take(np.argsort(np.concatenate(places)))


def _chunk_places(parts: Sequence[Part]) -> Iterator[tuple[int, int]]:
    """For each chunk, the number of its part, and its first row in that."""
    for number, part in enumerate(parts):
        start = 0
        for chunk in part.chunks:
            yield number, start
            start += chunk.samples
