"""`keys.parquet`: the keys of the shards that do not hold theirs, with a row group for each.

That is so where an output stores no keys, or had to shorten some. `index/keys.py` writes it.
"""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.core.samples.columns import KEY
from shardwright.storage.result.manifest import Manifest, ShardEntry

FILE = "keys.parquet"


def read_keys(folder: Path, manifest: Manifest, shard: ShardEntry) -> pa.Array | None:
    """Read a shard's keys, or return None if the shard holds its own."""
    if "keys" not in shard:
        return None
    digests = (one.get("keys") for split in manifest["splits"].values() for one in split["shards"])
    group = list(dict.fromkeys(filter(None, digests))).index(shard["keys"])
    with (folder / FILE).open("rb") as file:
        return pq.ParquetFile(file).read_row_group(group)[KEY].combine_chunks()
