"""The `huggingface` output: the folder that `DatasetDict.save_to_disk` would write."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from shardwright.base.errors import BuildError
from shardwright.base.files import digest, write_json
from shardwright.cache.data_file import DataFile, FileFacts
from shardwright.config import Dataset
from shardwright.config.outputs.huggingface import Huggingface
from shardwright.outputs import gather
from shardwright.outputs.base import Encoded, Origin, Output, link_shard
from shardwright.outputs.huggingface import features, stream
from shardwright.plan.recipes import Recipe
from shardwright.records.columns import KEY, user_fields
from shardwright.records.ledger import Ledger
from shardwright.records.nested import plain_rows
from shardwright.records.sizes import row_bytes
from shardwright.result.manifest import Manifest, ShardEntry, Split

INFO = {"citation": "", "description": "", "homepage": "", "license": ""}


class ArrowSplit(Split):
    pattern: str | None


class HuggingfaceOutput(Output[Huggingface]):
    suffix = ".arrow"

    def __init__(self, dataset: Dataset, schema: pa.Schema) -> None:
        super().__init__(dataset, schema)
        self._fields = user_fields(schema)
        if not self._fields:
            raise BuildError("there is no column to store. Are the inputs empty?")
        if dataset.source.chosen_key:
            self._fields.append(schema.field(KEY))
        self._stored = features.stored_schema(self._fields)
        self.overhead = stream.overhead(self._stored, self.settings.bytes_per_shard)

    def encode(self, batch: pa.RecordBatch, ledger: Ledger) -> Encoded:
        arrays = [features.to_stored(field, batch[field.name]) for field in self._fields]
        stored = pa.RecordBatch.from_arrays(arrays, schema=self._stored)
        return Encoded(batch, row_bytes(stored), stored, keys_intact=KEY in stored.schema.names)

    def create(self, path: Path, origin: Origin | None = None) -> stream.StreamFile:
        return stream.StreamFile(path, self._stored)

    def merge(self, recipe: Recipe, chunks: Sequence[DataFile], path: Path) -> FileFacts:
        file = self.create(path)
        for batch in gather.rows(recipe, chunks, partial(stream.pick, self._stored), path.parent):
            file.append(batch, row_bytes(batch))
        return file.close()

    def assemble(
        self, folder: Path, name: str, splits: dict[str, list[DataFile]]
    ) -> dict[str, Split]:
        write_json(folder / "dataset_dict.json", {"splits": list(splits)})
        return {split: self._write_split(folder, split, splits[split]) for split in splits}

    def _write_split(self, folder: Path, split: str, shards: list[DataFile]) -> ArrowSplit:
        (folder / split).mkdir()
        count = max(len(shards), 1)
        names = [f"data-{number:05d}-of-{count:05d}.arrow" for number in range(count)]
        entries = [
            link_shard(shard, folder, f"{split}/{name}")
            for shard, name in zip(shards, names, strict=False)
        ]
        checksums = [shard.sha256 for shard in shards]
        if not shards:  # `datasets` cannot load a split that has no file
            checksums = [self.create(folder / split / names[0]).close()["sha256"]]
        state: dict[str, Any] = {
            "_data_files": [{"filename": name} for name in names],
            # `map` names its cache files after this, so it must change with the content.
            "_fingerprint": digest(checksums),
            "_format_columns": None,
            "_format_kwargs": {},
            "_format_type": None,
            "_output_all_columns": False,
            "_split": None if "-" in split or split == "all" else split,  # or `datasets` objects
        }
        write_json(folder / split / "state.json", state, indent=2)
        write_json(folder / split / "dataset_info.json", INFO, indent=2)
        pattern = f"{split}/data-{{00000..{count - 1:05d}}}-of-{count:05d}.arrow"
        return {
            "samples": sum(entry["samples"] for entry in entries),
            "pattern": pattern if shards else None,
            "shards": entries,
        }

    def restore(
        self, folder: Path, shard: ShardEntry, schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(folder / shard["file"])) as file:
            for batch in pa.ipc.open_stream(file):
                yield features.from_stored(features.as_storage(batch), schema)

    @staticmethod
    def read(folder: Path, manifest: Manifest, split: str) -> Iterator[dict[str, Any]]:
        for shard in manifest["splits"][split]["shards"]:
            with pa.OSFile(str(folder / shard["file"])) as file:
                for batch in pa.ipc.open_stream(file):
                    for row in plain_rows(features.as_storage(batch)):
                        yield {name: features.plain_value(cell) for name, cell in row.items()}

    @staticmethod
    def count_with_reader(folder: Path, manifest: Manifest, split: str) -> int:
        import datasets

        rows = datasets.load_from_disk(str(folder), keep_in_memory=False)[split]
        count = 0
        for table in rows.with_format("arrow").iter(1024):
            table.validate(full=True)
            count += len(table)
        return count
