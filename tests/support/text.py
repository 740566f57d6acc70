"""Reads text files through the sources `csv` and `jsonl`, without building a dataset."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.formats.csv.settings import Csv
from shardwright.formats.jsonl.settings import Jsonl
from shardwright.storage.inputs.input import File, Input
from support.inputs import write


@dataclass
class Read:
    rows: list
    types: dict
    rejected: list
    warnings: str

    def column(self, name):
        return [row[name] for row in self.rows]


def as_input(path):
    status = path.stat()
    file = File(path.name, str(path), status.st_size, status.st_mtime_ns)
    return Input(path.name, "train", (file,))


def read_text(*contents, suffix="csv", wanted=None, threads=1, **settings):
    """Each content becomes one input: `0.csv`, `1.csv` and so on."""
    kind, name = (Jsonl, "jsonl") if suffix == "jsonl" else (Csv, "csv")
    settings = kind(format=name, files="*", **settings)
    source, ledger = settings.implementation()(settings, Context(0, threads)), Ledger()
    with tempfile.TemporaryDirectory() as folder:
        paths = [write(Path(folder, f"{n}.{suffix}"), text) for n, text in enumerate(contents)]
        items = list(map(as_input, paths))
        schema = source.unify_schemas(
            [(item, source.infer_schema(item).types) for item in items], wanted
        )
        schema = pa.schema(field for field in schema if wanted is None or field.name in wanted)
        batches = [batch for item in items for batch in source.read(item, schema, ledger)]
    for batch in batches:
        batch.validate(full=True)
    return Read(
        [row for batch in batches for row in batch.select(schema.names).to_pylist()],
        {field.name: str(field.type) for field in schema},
        ledger.drops()["reason"].to_pylist(),
        "\n".join(sorted(ledger.warnings)),
    )
