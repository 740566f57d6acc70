"""The `huggingface` output: the folder that `DatasetDict.save_to_disk` would write."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from shardwright.config.dataset import Dataset
from shardwright.core.output import Origin, PatternSplit, link_shard
from shardwright.core.shard_names import ShardNames, numbered
from shardwright.formats.huggingface import features, stream
from shardwright.formats.huggingface.rows import FeatureRows
from shardwright.formats.huggingface.settings import Huggingface
from shardwright.storage.cache.data_file import DataFile
from shardwright.storage.result.manifest import Manifest, ShardEntry, Split
from shardwright.util.files import digest, write_json

INFO = {"citation": "", "description": "", "homepage": "", "license": ""}
EMPTY = ".empty"
"""A file of no rows, until it has its name."""


class HuggingfaceOutput(FeatureRows[Huggingface]):
    suffix = ".arrow"

    def __init__(self, dataset: Dataset, schema: pa.Schema) -> None:
        super().__init__(dataset, schema)
        self.overhead = stream.overhead(self.stored, self.settings.bytes_per_shard)

    def create(self, path: Path, origin: Origin | None = None) -> stream.BatchedFile:
        return stream.create(path, self.stored)

    def assemble(
        self, folder: Path, name: str, splits: dict[str, list[DataFile]]
    ) -> dict[str, Split]:
        write_json(folder / "dataset_dict.json", {"splits": list(splits)})
        return {split: self._write_split(folder, name, split, splits[split]) for split in splits}

    def shard_names(self, name: str, split: str, shards: Sequence[DataFile]) -> ShardNames:
        if self.settings.shard_names == "content":
            return super().shard_names(name, split, shards)
        return numbered(len(shards), "data-", digits=5, after=f"-of-{len(shards):05d}")

    def _write_split(
        self, folder: Path, name: str, split: str, shards: list[DataFile]
    ) -> PatternSplit:
        (folder / split).mkdir()
        # `datasets` cannot load a split that has no file.
        files = shards or [DataFile.from_info(folder, self.create(folder / EMPTY).close(), 0)]
        names = self.shard_names(name, split, files)
        entries = [
            link_shard(file, folder, f"{split}/{stem}.arrow")
            for file, stem in zip(files, names.stems, strict=True)
        ]
        (folder / EMPTY).unlink(missing_ok=True)
        state: dict[str, Any] = {
            "_data_files": [{"filename": f"{stem}.arrow"} for stem in names.stems],
            # `map` names its cache files after this, so it must change with the content.
            "_fingerprint": digest([file.sha256 for file in files]),
            "_format_columns": None,
            "_format_kwargs": {},
            "_format_type": None,
            "_output_all_columns": False,
            "_split": None if "-" in split or split == "all" else split,  # or `datasets` objects
        }
        write_json(folder / split / "state.json", state, indent=2)
        write_json(folder / split / "dataset_info.json", INFO, indent=2)
        return {
            "samples": sum(entry["samples"] for entry in entries),
            "pattern": f"{split}/{names.pattern}.arrow" if shards else None,
            "shards": entries if shards else [],
        }

    def restore(
        self, folder: Path, shard: ShardEntry, schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(folder / shard["file"])) as file:
            for batch in pa.ipc.open_stream(file):
                yield features.from_stored(features.as_storage(batch), schema)

    @staticmethod
    def count_with_reader(folder: Path, manifest: Manifest, split: str) -> int:
        import datasets

        rows = datasets.load_from_disk(str(folder), keep_in_memory=False)[split]
        count = 0
        for table in rows.with_format("arrow").iter(1024):
            table.validate(full=True)
            count += len(table)
        return count
