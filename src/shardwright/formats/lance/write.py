"""The `lance` output. The library is imported on need: scanning and planning do without it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NotRequired

import numpy as np
import pyarrow as pa

from shardwright.config.dataset import Dataset
from shardwright.config.output import VECTOR
from shardwright.core import gather
from shardwright.core.ledger import Ledger
from shardwright.core.output import ChunkFile, Encoded, Origin, Output
from shardwright.core.recipes import Recipe
from shardwright.core.samples.columns import BATCH_BYTES, KEY, tensor_field
from shardwright.core.samples.nested import recast
from shardwright.core.samples.sizes import row_bytes
from shardwright.formats.lance.schema import VECTORS, data_schema, file_schema, table_schema
from shardwright.formats.lance.settings import Lance
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.storage.result.manifest import Manifest, ShardEntry, Split, files_of


class LanceSplit(Split):
    table: str
    vector_size: NotRequired[int]
    index: NotRequired[dict[str, Any] | None]


class LanceOutput(Output[Lance]):
    suffix = ".lance"

    def __init__(self, dataset: Dataset, schema: pa.Schema) -> None:
        super().__init__(dataset, schema)
        self._stored = data_schema(schema)

    def encode(self, batch: pa.RecordBatch, ledger: Ledger) -> Encoded:
        arrays = [recast(batch[field.name], field.type) for field in self._stored]
        rows = pa.RecordBatch.from_arrays(arrays, schema=self._stored)
        return Encoded(batch, row_bytes(rows), rows)

    def create(self, path: Path, origin: Origin | None = None) -> ChunkFile:
        from shardwright.formats.lance.datafiles import LanceFile

        return LanceFile(path, file_schema(self._stored))

    def add_columns(self, path: Path, batches: Iterable[pa.RecordBatch]) -> dict[str, FileInfo]:
        from shardwright.formats.lance.datafiles import write_batches

        return {VECTORS: write_batches(path, batches)}

    def stored_columns(self, chunk: DataFile, names: Sequence[str]) -> Iterator[pa.Table]:
        from shardwright.formats.lance.datafiles import read_range

        return read_range(chunk.path, 0, chunk.samples, names)

    def added_column(self, chunk: DataFile, name: str) -> Iterator[pa.Array]:
        from shardwright.formats.lance.datafiles import read_whole

        return read_whole(chunk.beside[VECTORS].path, name)

    def merge(self, recipe: Recipe, chunks: Sequence[DataFile], path: Path) -> FileInfo:
        from shardwright.formats.lance.datafiles import pick, write_batches

        info = write_batches(path, gather.rows(recipe, chunks, pick, path.parent))
        if self.dataset.embed:
            vectors = [chunk.beside[VECTORS] for chunk in chunks]
            longest = max(vectors, key=lambda file: file.samples)
            recipe = recipe.copy()
            recipe["length"] = recipe["count"].astype(np.int64) * (longest.bytes // longest.samples)
            rows = gather.rows(recipe, vectors, pick, path.parent)
            info["beside"] = self.add_columns(path.with_suffix(".vectors.lance"), rows)
        return info

    def assemble(
        self, folder: Path, name: str, splits: dict[str, list[DataFile]]
    ) -> dict[str, Split]:
        from shardwright.formats.lance.datafiles import os_errors, schema_of

        schema = self._stored
        if embed := self.dataset.embed:
            vectors = next(shard.beside[VECTORS] for shards in splits.values() for shard in shards)
            schema = table_schema(schema, schema_of(vectors.path), embed.image)
        with os_errors(folder):
            return {
                split: self._write_split(folder, split, schema, splits[split]) for split in splits
            }

    def _write_split(
        self, folder: Path, split: str, schema: pa.Schema, shards: list[DataFile]
    ) -> LanceSplit:
        from shardwright.formats.lance.table import add_index, write_table

        table, entries = write_table(folder, split, schema, shards)
        entry = LanceSplit(samples=table.count_rows(), table=f"{split}.lance", shards=[*entries])
        if self.dataset.embed:
            entry["vector_size"] = schema.field(VECTOR).type.list_size
            entry["index"] = add_index(table)
        return entry

    def restored_fields(self, folder: Path, manifest: Manifest) -> list[pa.Field]:
        from shardwright.formats.lance.datafiles import schema_of

        fields = super().restored_fields(folder, manifest)
        shard = next(shard for split in manifest["splits"].values() for shard in split["shards"])
        for entry in files_of(shard)[1:]:
            for added in schema_of(folder / entry["file"]):
                size = getattr(added.type, "list_size", None)
                fields.append(tensor_field(added.name, pa.float32(), [size]) if size else added)
        return fields

    def restore(
        self, folder: Path, shard: ShardEntry, schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        from shardwright.formats.lance.datafiles import read_side_by_side

        paths = [folder / entry["file"] for entry in files_of(shard)]
        return read_side_by_side(paths, {KEY, *schema.names})

    @staticmethod
    def count_with_reader(folder: Path, manifest: Manifest, split: str) -> int:
        return sum(map(len, _scan(folder, split, rows=8192)))


def _scan(folder: Path, split: str, rows: int) -> Iterator[pa.RecordBatch]:
    """Read a split. By default Lance would read gigabytes ahead."""
    import lance

    table = lance.dataset(folder.absolute() / f"{split}.lance")
    for fragment in table.get_fragments():
        yield from fragment.to_batches(
            batch_size=rows,
            batch_size_bytes=BATCH_BYTES,
            batch_readahead=1,
            io_buffer_size=4 * BATCH_BYTES,
        )
