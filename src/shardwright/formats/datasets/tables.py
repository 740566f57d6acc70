"""The builders that run a loader of `datasets`."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.schemas import (
    hub_features,
    plain_field,
    unify,
)
from shardwright.core.samples.typed_rows import typed_rows
from shardwright.core.source import InputSchema, Source
from shardwright.formats.datasets import csv_text
from shardwright.formats.datasets.settings import Datasets
from shardwright.storage.inputs.input import Input


class LoaderSource(Source[Datasets, list[str]]):
    """An input's types are the distinct schemas of its tables, each as text."""

    def _tables(self, item: Input, text_columns: set[str]) -> Iterator[pa.Table]:
        from shardwright.formats.datasets.loader import DatasetsLoader  # slow to import

        encoding = {"encoding": self.settings.encoding} if self.settings.encoding else {}
        loader = DatasetsLoader(self.settings.builder, encoding | self.settings.options)
        if self.settings.builder == "csv":
            return csv_text.tables(loader, item.path, text_columns)
        return loader.tables(item.path)

    def infer_schema(self, item: Input) -> InputSchema[list[str]]:
        text = set(self.settings.text_columns or ())
        schemas = (_plain_schema(table.schema) for table in self._tables(item, text))
        return InputSchema(list(dict.fromkeys(map(columns.schema_to_text, schemas))))

    def unify_schemas(
        self, inferred: Sequence[tuple[Input, list[str]]], wanted: columns.Wanted
    ) -> pa.Schema:
        first_with: dict[str, str] = {}
        for item, texts in inferred:
            for text in texts:
                first_with.setdefault(text, item.origin)
        schemas = [(path, columns.schema_from_text(text)) for text, path in first_with.items()]
        is_csv = self.settings.builder == "csv"
        as_text = csv_text.clashing(schema for _, schema in schemas) if is_csv else set()
        agreed = [
            (path, pa.schema(f.with_type(pa.string()) if f.name in as_text else f for f in schema))
            for path, schema in schemas
        ]
        return unify(agreed, wanted)

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        start = 0
        for table in self._tables(item, {f.name for f in schema if f.type == pa.string()}):
            fitting = columns.BATCH_BYTES * len(table) // max(table.nbytes, 1)
            for batch in table.to_batches(max(1, fitting)):
                yield typed_rows(batch, schema, item.name, start, ledger)
                start += len(batch)


def _plain_schema(schema: pa.Schema) -> pa.Schema:
    features = hub_features(schema)
    return pa.schema(plain_field(field, features.get(field.name)) for field in schema)
