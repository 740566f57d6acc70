"""The `lance` output. The library is imported on need: scanning and planning do without it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from shardwright.cache.data_file import DataFile
from shardwright.config import Dataset
from shardwright.config.outputs.lance import Lance
from shardwright.outputs.base import ChunkFile, Encoded, Merged, Output, Shard
from shardwright.outputs.lance.schema import VECTOR, check_embed, data_schema, table_schema
from shardwright.outputs.lance.sizes import row_bytes
from shardwright.plan.recipes import Recipe
from shardwright.records.columns import BATCH_BYTES
from shardwright.records.ledger import Ledger


class LanceOutput(Output[Lance]):
    suffix = ".lance"
    can_hide_rows = True

    def __init__(self, dataset: Dataset, schema: pa.Schema) -> None:
        super().__init__(dataset, schema)
        self._stored = data_schema(schema)
        if dataset.embed:
            check_embed(dataset.embed, schema)

    def encode(self, batch: pa.RecordBatch, ledger: Ledger) -> Encoded:
        rows = batch.select(self._stored.names).cast(self._stored)
        return Encoded(batch, row_bytes(rows.to_struct_array()), rows)

    def create(self, path: Path) -> ChunkFile:
        from shardwright.outputs.lance.datafiles import LanceFile

        return LanceFile(path, self._stored)

    def merge(self, recipe: Recipe, chunks: Sequence[DataFile], path: Path) -> Merged:
        from shardwright.outputs.lance.merge import copy_rows

        used = {number: chunks[number] for number in np.unique(recipe["chunk"]).tolist()}
        copy_rows(recipe, recipe["length"], {n: chunk.path for n, chunk in used.items()}, path)
        vectors = {number: chunk.vectors for number, chunk in used.items() if chunk.vectors}
        if not vectors:
            return Merged(self.seal(path))
        width = max(file.bytes // file.samples for file in vectors.values())
        beside = path.with_suffix(".vectors.lance")
        sources = {number: file.path for number, file in vectors.items()}
        copy_rows(recipe, recipe["count"].astype(np.int64) * width, sources, beside)
        return Merged(self.seal(path), beside)

    def assemble(self, folder: Path, name: str, splits: dict[str, list[Shard]]) -> dict[str, Any]:
        from shardwright.outputs.lance.datafiles import schema_of
        from shardwright.outputs.lance.table import add_index, write_table

        schema, embed = self._stored, self.dataset.embed
        if embed:
            vectors = next(s.stored.vectors for shards in splits.values() for s in shards)
            assert vectors is not None
            schema = table_schema(schema, schema_of(vectors.path), embed)
        described = {}
        for split, shards in splits.items():
            table, entries = write_table(folder, split, schema, shards)
            facts = {"samples": table.count_rows(), "table": f"{split}.lance"}
            if embed:
                facts["vector_size"] = schema.field(VECTOR).type.list_size
                facts["index"] = add_index(table)
            described[split] = facts | {"shards": entries}
        return described

    @staticmethod
    def read(folder: Path, manifest: dict[str, Any], split: str) -> Iterator[dict[str, Any]]:
        for batch in _scan(folder, manifest, split, rows=64):
            yield from batch.to_pylist()

    @staticmethod
    def count_with_reader(folder: Path, manifest: dict[str, Any], split: str) -> int:
        return sum(map(len, _scan(folder, manifest, split, rows=8192)))


def _scan(
    folder: Path, manifest: dict[str, Any], split: str, rows: int
) -> Iterator[pa.RecordBatch]:
    """Left to itself, Lance would read gigabytes ahead."""
    import lance

    table = lance.dataset(folder.absolute() / manifest["splits"][split]["table"])
    for fragment in table.get_fragments():
        yield from fragment.to_batches(
            batch_size=rows,
            batch_size_bytes=BATCH_BYTES,
            batch_readahead=1,
            io_buffer_size=8 * BATCH_BYTES,
        )
