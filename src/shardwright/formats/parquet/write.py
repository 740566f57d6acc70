"""The `parquet` output.

Parquet cannot give up a few rows without decoding their whole row group, so a shuffle would decode
everything once for each shard. Parts are therefore Arrow streams, and every shard is a merge.
"""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from shardwright.config.dataset import Dataset
from shardwright.core.output import Origin, PatternSplit, link_shard
from shardwright.core.samples.columns import KEY
from shardwright.formats.huggingface import features, stream
from shardwright.formats.huggingface.rows import FeatureRows
from shardwright.formats.parquet import card
from shardwright.formats.parquet import writer as files
from shardwright.formats.parquet.settings import Parquet
from shardwright.storage.cache.data_file import DataFile
from shardwright.storage.result.manifest import Manifest, ShardEntry, Split
from shardwright.util.errors import BuildError


class ParquetOutput(FeatureRows[Parquet]):
    suffix = ".parquet"

    def __init__(self, dataset: Dataset, schema: pa.Schema) -> None:
        super().__init__(dataset, schema)
        for split in dataset.splits:
            if "-" in split or split == "all":
                raise BuildError(
                    f"`datasets` cannot load a split named '{split}'. Choose a name without '-', "
                    "other than 'all'."
                )
        self._layout = files.ParquetLayout(self.stored)
        self.overhead = self._layout.overhead(self.settings.bytes_per_shard)

    def create(self, path: Path, origin: Origin | None = None) -> stream.BatchedFile:
        return stream.create(path.with_suffix(".arrow"), self.stored, final=False)

    def create_shard(self, path: Path) -> stream.BatchedFile:
        return self._layout.create(path)

    def assemble(
        self, folder: Path, name: str, splits: dict[str, list[DataFile]]
    ) -> dict[str, Split]:
        written: dict[str, Split] = {
            split: self._write_split(folder, name, split, splits[split]) for split in splits
        }
        text = card.text(name, self.settings, self.fields, written)
        (folder / card.FILE).write_text(text, encoding="utf-8")
        return written

    def _write_split(
        self, folder: Path, name: str, split: str, shards: list[DataFile]
    ) -> PatternSplit:
        (folder / split).mkdir()
        names = self.shard_names(name, split, shards)
        entries = [
            link_shard(shard, folder, f"{split}/{stem}.parquet")
            for shard, stem in zip(shards, names.stems, strict=True)
        ]
        return PatternSplit(
            samples=sum(shard.samples for shard in shards),
            pattern=f"{split}/{names.pattern}.parquet" if shards else None,
            shards=entries,
        )

    def restore(
        self, folder: Path, shard: ShardEntry, schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        # With no column at all, a batch would have no length.
        names = {*schema.names, KEY}
        wanted = [name for name in self.stored.names if name in names] or self.stored.names[:1]
        for batch in files.batches(folder / shard["file"], wanted):
            yield features.from_stored(features.as_storage(batch), schema)

    @staticmethod
    def count_with_reader(folder: Path, manifest: Manifest, split: str) -> int:
        count = 0
        for shard in manifest["splits"][split]["shards"]:
            for batch in files.batches(folder / shard["file"]):
                batch.validate(full=True)
                count += len(batch)
        return count
