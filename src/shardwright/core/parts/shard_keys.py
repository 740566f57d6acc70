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
from shardwright.core.recipes import Recipe, expand
from shardwright.core.samples.columns import KEY, joined_bytes
from shardwright.storage.result.manifest import Manifest, ShardEntry

FILE = "keys.parquet"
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
        self._held: dict[int, pa.Array] = {}

    def keys(self, recipe: Recipe) -> pa.Array | None:
        used = np.unique(self._owners[recipe["chunk"]]).tolist()
        if all(self._parts[number].meta["keys_intact"] for number in used):
            return None
        self._held = {
            n: self._held.get(n) or self._parts[n].index()[KEY].combine_chunks() for n in used
        }
        chunks, rows = expand(recipe)
        order = np.argsort(self._owners[chunks], kind="stable")
        edges = np.searchsorted(self._owners[chunks][order], used[1:])
        by_part = np.split((self._starts[chunks] + rows)[order], edges)
        taken = [self._held[n].take(own) for n, own in zip(used, by_part, strict=True)]
        return pa.concat_arrays(taken).take(np.argsort(order))


def _chunk_places(parts: Sequence[Part]) -> Iterator[tuple[int, int]]:
    """For each chunk, the number of its part, and its first row in that."""
    for number, part in enumerate(parts):
        start = 0
        for chunk in part.chunks:
            yield number, start
            start += chunk.samples
