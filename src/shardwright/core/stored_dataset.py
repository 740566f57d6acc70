"""Reads a result back as the record batches that it was made from."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardwright.config.dataset import Dataset
from shardwright.core.output import open_output
from shardwright.core.parts import shard_keys
from shardwright.core.samples.columns import KEY, make_batch, schema_from_text
from shardwright.core.samples.nested import recast
from shardwright.storage.result.manifest import (
    FileEntry,
    ShardEntry,
    check_sound,
    files_of,
    read_manifest,
)


class StoredDataset:
    def __init__(self, dataset: Dataset, folder: Path, check: bool = True) -> None:
        """With `check`, each file is compared with its checksum before it is read."""
        self._checks = check
        self._folder, self._manifest = folder, read_manifest(folder)
        self._output = open_output(dataset, schema_from_text(self._manifest["schema"]))
        self._checked: set[str] = set()
        self.schema = pa.schema(self._output.restored_fields(folder, self._manifest))
        """The columns that the result holds."""

    def shards(self, split: str) -> list[ShardEntry]:
        return self._manifest["splits"][split]["shards"]

    def batches(self, shard: ShardEntry, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Check a shard's files, and yield these columns with keys and positions in the shard."""
        side = [f for f in self._manifest["files"] if f["file"] == shard_keys.FILE]
        for entry in [*files_of(shard), *side]:
            self._check(entry)
        schema, start = pa.schema(map(self.schema.field, names)), 0
        keys = shard_keys.read_keys(self._folder, self._manifest, shard)
        for batch in self._output.restore(self._folder, shard, schema):
            positions = np.arange(start, start + len(batch))
            start += len(batch)
            own = batch[KEY] if keys is None else keys.take(positions)
            arrays = [recast(batch[field.name], field.type) for field in schema]
            yield make_batch(schema, arrays, own, positions)

    def _check(self, entry: FileEntry) -> None:
        if self._checks and entry["file"] not in self._checked:
            check_sound(self._folder, entry)
        self._checked.add(entry["file"])
