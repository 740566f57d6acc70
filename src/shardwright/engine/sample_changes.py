"""Which samples differ between two versions. Shards that both have are not read."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.base.errors import BuildError
from shardwright.base.remote_calls import explained, is_url
from shardwright.config import Dataset
from shardwright.engine import shard_keys
from shardwright.engine.stored_dataset import StoredDataset
from shardwright.records.columns import KEY
from shardwright.records.hashing import hash_rows
from shardwright.result.manifest import FILE, Manifest, ShardEntry, files_of
from shardwright.versions.changes import shards_by_content
from shardwright.versions.history import manifest_at
from shardwright.versions.place import Place

SAMPLES = pa.schema({"split": pa.string(), "key": pa.large_string(), "content": pa.uint64()})


def sample_changes(old: Place, new: Place) -> Iterator[tuple[str, str, str]]:
    """`+`, `-` or `~`, the split and the key, in the order of those two."""
    earlier, later = manifest_at(old), manifest_at(new)
    before = pa.Table.from_batches(_samples(old, earlier, later), SAMPLES)
    now = pa.Table.from_batches(_samples(new, later, earlier), SAMPLES)
    both = before.join(now, ["split", "key"], join_type="full outer", right_suffix="_now")
    was, become = both["content"], both["content_now"]
    signs = pc.if_else(was.is_null(), "+", pc.if_else(become.is_null(), "-", "~"))
    both = both.append_column("sign", signs).filter(pc.not_equal(was, become).fill_null(True))
    for batch in both.sort_by([("split", "ascending"), ("key", "ascending")]).to_batches(10_000):
        yield from zip(*(batch[name].to_pylist() for name in ("sign", "split", "key")), strict=True)


def _samples(place: Place, manifest: Manifest, other: Manifest) -> Iterator[pa.RecordBatch]:
    if "schema" not in manifest:
        raise BuildError(f"{place} is of release 0.1, which listed no keys. Leave out --keys.")
    output = manifest["config"]["output"]
    dataset = Dataset.model_validate({"source": {"dataset": manifest["name"]}, "output": output})
    side = [entry["file"] for entry in manifest["files"] if entry["file"] == shard_keys.FILE]
    first = next(shard for split in manifest["splits"].values() for shard in split["shards"])
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        folder = Path(scratch if is_url(place.address) else place.address)
        stack.enter_context(_at_hand(place, [FILE, *side], folder))
        with _at_hand(place, _names(first)[1:], folder):  # such files may add columns
            stored = StoredDataset(dataset, folder)
        for split in manifest["splits"]:
            shared = shards_by_content(other, split)
            for content, shard in shards_by_content(manifest, split).items():
                if content not in shared:
                    with _at_hand(place, _names(shard), folder):
                        for batch in stored.batches(shard, names := sorted(stored.schema.names)):
                            yield _rows(split, batch[KEY], [batch[name] for name in names])


def _names(shard: ShardEntry) -> list[str]:
    return [entry["file"] for entry in files_of(shard)]


def _rows(split: str, keys: pa.Array, columns: Sequence[pa.Array]) -> pa.RecordBatch:
    content = hash_rows(columns, len(keys))[:, 0]
    splits = pa.repeat(split, len(keys))
    return pa.record_batch([splits, keys.cast(pa.large_string()), content], schema=SAMPLES)


@contextmanager
def _at_hand(place: Place, names: Sequence[str], folder: Path) -> Iterator[None]:
    """Files in a store are downloaded, and take room only for as long as they are needed."""
    copies = {name: folder / name for name in names if is_url(place.address)}
    for name, path in copies.items():
        if not path.resolve().is_relative_to(folder.resolve()):
            raise BuildError(f"{place.of(FILE)} names a file outside its folder: {name}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with explained("read", place.of(name)), place.open(name) as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy, 1 << 24)
    yield
    for path in copies.values():
        path.unlink()
