"""Parquet files, streamed page by page."""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.names import agree, configured, fold, respell
from shardwright.core.samples.schemas import (
    respelt,
    unify,
    with_own_keys,
)
from shardwright.core.samples.typed_rows import typed_rows
from shardwright.core.source import InputSchema, Source
from shardwright.formats.parquet.batches import read_batches
from shardwright.formats.parquet.reader import open_parquet
from shardwright.formats.parquet.schema import counted_index, parquet_schema
from shardwright.formats.parquet.settings import ParquetFiles
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BadFile, BuildError, suggest

PARTITION = re.compile(r"([^/=]+)=([^/]*)/")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class ParquetSource(Source[ParquetFiles, str]):
    def infer_schema(self, item: Input) -> InputSchema[str]:
        with open_parquet(item.path) as file:
            return InputSchema(columns.schema_to_text(parquet_schema(file)))

    def unify_schemas(
        self, inferred: Sequence[tuple[Input, str]], wanted: columns.Wanted
    ) -> pa.Schema:
        schemas = _distinct_schemas(inferred)
        spellings = agree(
            (s.names for _, s in schemas), configured(wanted, self.settings.key_column)
        )
        schemas = [(path, respelt(schema, spellings)) for path, schema in schemas]
        unified = unify(schemas, wanted)
        for path, schema in schemas:
            missing = (wanted or set()) & set(unified.names) - set(schema.names)
            if missing:
                name = min(missing)
                raise BuildError(
                    f"{path} has no column '{name}'. {suggest(name, schema.names)} "
                    "Mend the file, or list it under `source.exclude`."
                )
        return unified

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        with open_parquet(item.path) as file:
            needed = with_own_keys(schema, self.settings.key_column)
            index, names = counted_index(file), set(needed.names)
            stored = file.schema_arrow.names
            partitions = _partitions(item, names, [*stored, *index])
            spelt = respell([*stored, *index, *partitions], names)
            present = [own for own in stored if spelt[own] in names]
            for name in sorted(names.difference(spelt.values())):
                ledger.warn(
                    f"{{n}} <input has|inputs have> no column '{name}', so it is null there."
                )
            start = 0
            for batch in read_batches(file, present):
                batch.validate(full=True)  # Arrow takes any bytes for text
                positions = np.arange(start, start + len(batch))
                for name, values in index.items():
                    batch = batch.append_column(
                        name, pa.array(values.start + values.step * positions)
                    )
                for name, value in partitions.items():
                    repeated = pa.repeat(pa.scalar(value, pa.string()), len(batch))
                    batch = batch.append_column(name, repeated)
                batch = batch.rename_columns([spelt[name] for name in batch.schema.names])
                yield typed_rows(batch, schema, item.name, start, ledger, self.settings.key_column)
                start += len(batch)
            if start != file.metadata.num_rows:
                raise BadFile(
                    f"its footer counts {file.metadata.num_rows} rows, but it has {start}"
                )


def _partitions(item: Input, wanted: Iterable[str], stored: Iterable[str]) -> dict[str, str | None]:
    """Read the wanted columns from folders such as `lang=en/`, unless the file itself has them."""
    folders = PARTITION.findall(item.origin) + PARTITION.findall(item.name)
    found = {unquote(name): unquote(value) for name, value in folders}
    missing = set(map(fold, wanted)).difference(map(fold, stored)) if found else set()
    return {
        name: None if value == NULL_PARTITION else value
        for name, value in found.items()
        if fold(name) in missing
    }


def _distinct_schemas(inferred: Sequence[tuple[Input, str]]) -> list[tuple[str, pa.Schema]]:
    """List each schema with its first file. A partition is text, unless all are integers."""
    parsed = {text: columns.schema_from_text(text) for text in {text for _, text in inferred}}
    # A name has only the folders that a glob leaves open, or that tell several globs apart.
    named = {unquote(name) for item, _ in inferred for name, _ in PARTITION.findall(item.name)}
    first_with: dict[tuple[str, ...], str] = {}
    texts = set()
    for item, text in inferred:
        partitions = _partitions(item, named, parsed[text].names)
        first_with.setdefault((text, *partitions), item.origin)
        for name, value in partitions.items():
            if value is not None and not INTEGER.fullmatch(value):
                texts.add(fold(name))
    schemas = []
    for (text, *names), path in first_with.items():
        added = [(name, pa.string() if fold(name) in texts else pa.int64()) for name in names]
        schemas.append((path, pa.schema([*parsed[text], *added])))
    return schemas
