"""Runs a user's SQL on the tables `samples` and `dropped` of a result."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.config.components import output_settings
from shardwright.config.dataset import Dataset
from shardwright.config.source import FileSource
from shardwright.core.database import Database, for_duckdb, in_bulk
from shardwright.core.samples import columns, fields
from shardwright.core.samples.columns import KEY
from shardwright.core.samples.nested import noted
from shardwright.core.stored_dataset import StoredDataset
from shardwright.steps.embed.settings import Embed
from shardwright.storage.result.manifest import Manifest, read_manifest, shard_entries
from shardwright.util.errors import BuildError
from shardwright.util.sql import connect, syntax_tree

UNNAMED = ('"STAR"', '"POSITIONAL_REFERENCE"', '"NATURAL"', '"column_names": ["samples"]')
"""What in a syntax tree takes columns without naming them."""
HINT = (
    "The tables are `samples` and `dropped`. `DESCRIBE samples` lists the columns, and "
    "`json ->> 'a'` reads a field of JSON text."
)


def run_query(folder: Path, sql: str) -> Iterator[pa.RecordBatch]:
    """Yield an empty batch, and the answer's rows. Only what it may name is read."""
    manifest = read_manifest(folder)
    if "schema" not in manifest:
        raise BuildError(f"{folder} is from an older release. Build it again.")
    with tempfile.TemporaryDirectory() as scratch:
        database = Database(Path(scratch), pa.cpu_count())
        for table, rows in {"samples": _samples, "dropped": _dropped}.items():
            if table in sql.lower() or "tables" in sql.lower():
                batches = in_bulk(rows(folder, manifest, sql))
                database.run(f"CREATE TABLE {table} AS FROM given", given=batches)
        try:
            yield from database.answer(sql)
        except duckdb.Error as error:
            raise BuildError(*str(error).split("\n"), HINT) from None


def python_values(column: pa.Array) -> list[Any]:
    """Convert a column of an answer. DuckDB spells the times that Python lacks, as `infinity`."""
    with suppress(OverflowError):
        return list(column.to_pylist())
    with connect() as connection:
        texts = connection.from_arrow(pa.table({"v": column})).project("to_json(v)").fetchall()
    values = [json.loads(text or "null") for (text,) in texts]
    for row, cell in enumerate(column):
        with suppress(OverflowError):
            values[row] = cell.as_py()
    return values


def _dropped(folder: Path, manifest: Manifest, sql: str) -> Iterator[pa.RecordBatch]:
    with (folder / "dropped.parquet").open("rb") as file, pq.ParquetFile(file) as table:
        yield columns.empty_batch(table.schema_arrow)
        yield from table.iter_batches()


def _samples(folder: Path, manifest: Manifest, sql: str) -> Iterator[pa.RecordBatch]:
    """Yield the written samples with their keys, splits and shards. Classes go by their names."""
    stored = StoredDataset(_as_built(manifest), folder, check=False)
    tree = syntax_tree(sql)
    everything = tree["error"] or any(sign in json.dumps(tree) for sign in UNNAMED)
    taken = {name.lower() for name in stored.schema.names}
    schema = pa.schema(
        field
        for field in stored.schema
        if not _is_payload(field) and (everything or field.name.lower() in sql.lower())
    )

    def rows(batch: pa.RecordBatch, split: str, shard: str) -> pa.RecordBatch:
        found = {KEY: batch[KEY]}
        for name, text in {"split": split, "shard": shard}.items():
            found[f"__{name}__" if name in taken else name] = pa.repeat(text, len(batch))
        for field in schema:
            named = field.type == pa.int64() and columns.class_names(field)
            values = batch[field.name]
            found[field.name] = fields.as_text(field, values) if named else for_duckdb(values)
        return pa.record_batch(found)

    yield rows(columns.empty_batch(columns.with_bookkeeping(schema)), "", "")
    for split in manifest["splits"]:
        for shard in stored.shards(split):
            for batch in stored.batches(shard, schema.names):
                yield rows(batch, split, shard["file"])


def _as_built(manifest: Manifest) -> Dataset:
    """Make the settings that an output needs to read its result. The config may have changed."""
    config, shards = manifest["config"], shard_entries(manifest)
    source = FileSource.model_construct(
        files={split: [] for split in manifest["splits"]},
        key_column=None if any("keys" in shard for shard in shards) else KEY,
    )
    embed = Embed(**config["embed"]) if "embed" in config else None
    return Dataset.model_construct(
        source=source, embed=embed, output=output_settings(config["output"])
    )


def _is_payload(field: pa.Field) -> bool:
    """Whether it holds files, tensors or vectors."""
    is_array = columns.tensor_shape(field) or pa.types.is_fixed_size_list(field.type)
    return bool(is_array) or any(
        columns.item_type(one.type) == pa.binary() for _, one in noted(field)
    )
