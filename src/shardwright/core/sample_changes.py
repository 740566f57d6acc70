"""Finds the samples that differ between two versions. Shards that both have are not read."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.dataset import Dataset
from shardwright.core.parts import shard_keys
from shardwright.core.samples.columns import KEY
from shardwright.core.samples.hashing import hash_rows
from shardwright.core.stored_dataset import StoredDataset
from shardwright.storage.result.manifest import FILE, Manifest, ShardEntry, files_of
from shardwright.storage.versions.changes import shards_by_content
from shardwright.storage.versions.downloads import downloaded, local_folder
from shardwright.storage.versions.history import manifest_at
from shardwright.storage.versions.location import Location
from shardwright.util.errors import BuildError

SAMPLES = pa.schema({"split": pa.string(), "key": pa.large_string(), "content": pa.uint64()})


def sample_changes(old: Location, new: Location) -> Iterator[tuple[str, str, str]]:
    """Yield `+`, `-` or `~` with the split and key of each change, sorted by split and key."""
    earlier, later = manifest_at(old), manifest_at(new)
    before = pa.Table.from_batches(_samples(old, earlier, later), SAMPLES)
    now = pa.Table.from_batches(_samples(new, later, earlier), SAMPLES)
    both = before.join(now, ["split", "key"], join_type="full outer", right_suffix="_now")
    was, become = both["content"], both["content_now"]
    marks = pc.if_else(was.is_null(), "+", pc.if_else(become.is_null(), "-", "~"))
    both = both.append_column("mark", marks).filter(pc.not_equal(was, become).fill_null(True))
    for batch in both.sort_by([("split", "ascending"), ("key", "ascending")]).to_batches(10_000):
        yield from zip(*(batch[name].to_pylist() for name in ("mark", "split", "key")), strict=True)


def _samples(place: Location, manifest: Manifest, other: Manifest) -> Iterator[pa.RecordBatch]:
    """Yield the keys and content hashes in the shards that the `other` version lacks."""
    if "schema" not in manifest:
        raise BuildError(f"{place} is of release 0.1, which listed no keys. Leave out --keys.")
    shards = [shard for split in manifest["splits"].values() for shard in split["shards"]]
    source = {"dataset": manifest["name"]}
    if any("keys" not in shard for shard in shards):  # the output then stores a column of keys
        source["key_column"] = KEY
    dataset = Dataset.model_validate({"source": source, "output": manifest["config"]["output"]})
    side = [entry["file"] for entry in manifest["files"] if entry["file"] == shard_keys.FILE]
    with ExitStack() as stack:
        folder = stack.enter_context(local_folder(place))
        stack.enter_context(downloaded(place, [FILE, *side], folder))
        with downloaded(place, _names(shards[0])[1:], folder):  # such files may add columns
            stored = StoredDataset(dataset, folder)
        names = sorted(stored.schema.names)
        for split in manifest["splits"]:
            shared = shards_by_content(other, split)
            for content, shard in shards_by_content(manifest, split).items():
                if content not in shared:
                    with downloaded(place, _names(shard), folder):
                        for batch in stored.batches(shard, names):
                            yield _rows(split, batch[KEY], [batch[name] for name in names])


def _names(shard: ShardEntry) -> list[str]:
    return [entry["file"] for entry in files_of(shard)]


def _rows(split: str, keys: pa.Array, columns: Sequence[pa.Array]) -> pa.RecordBatch:
    content = hash_rows(columns, len(keys))[:, 0]
    splits = pa.repeat(split, len(keys))
    return pa.record_batch([splits, keys.cast(pa.large_string()), content], schema=SAMPLES)
