"""Finds the column of a table that names a set of images."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from shardwright.base.errors import BuildError
from shardwright.base.media import image_format, split_extension
from shardwright.base.words import inert
from shardwright.config import Dataset
from shardwright.inputs import File, Input
from shardwright.records.context import Context
from shardwright.records.ledger import Ledger
from shardwright.scaffold.formats import head

TABLE_FORMATS = {"csv": "csv", "txt": "csv", "jsonl": "jsonl", "parquet": "parquet"}
"""How each kind of file that could be a table is read."""
SAMPLE_BYTES = 1 << 20


def key_column(path: str, format_name: str, members: Iterable[str]) -> tuple[str, bool] | None:
    """The likeliest key among the first rows, and whether it named any of `members`."""
    rows = _first_rows(path, format_name)
    names = set(map(_bare, members))
    scores = {}
    for field in rows.schema if rows else ():
        text_like = field.type == pa.string() or pa.types.is_integer(field.type)
        if text_like and not field.name.startswith("__") and rows:
            values = {str(value) for value in rows[field.name].drop_null().to_pylist()}
            files = sum(image_format(split_extension(value)[1]) is not None for value in values)
            scores[field.name] = (len(set(map(_bare, values)) & names), files)
    best = max(scores, key=scores.__getitem__, default=None)
    return (best, scores[best][0] > 0) if best and any(scores[best]) else None


def _bare(path: str) -> str:
    name = path.replace("\\", "/").rpartition("/")[2]
    stem, extension = split_extension(name)
    return stem if image_format(extension) else name


def _first_rows(path: str, format_name: str) -> pa.RecordBatch | None:
    source = {"format": format_name, "files": "*"}
    settings = Dataset.model_validate({"source": source, "output": {"format": "lance"}}).source
    reader = settings.implementation()(settings, Context())
    with tempfile.TemporaryDirectory() as folder:
        if format_name != "parquet" and len(start := head(path, SAMPLE_BYTES)) == SAMPLE_BYTES:
            path = str(Path(folder, Path(path).name))  # a survey would read gigabytes
            Path(path).write_bytes(start[: start.rfind(b"\n") + 1])
        name = inert(Path(path).name)
        item = Input(name, "train", (File(name, path, 0, 0),))
        try:
            schema = reader.settle([(item, reader.survey(item).facts)], None)
            return next(reader.read(item, schema, Ledger()), None)
        except BuildError:
            return None
