"""What a Parquet file's columns hold, from its footer and their first cells."""

import json
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.core.samples.columns import image_field, is_image
from shardwright.core.samples.media import format_of
from shardwright.core.samples.nested import is_file
from shardwright.core.samples.notes import Notes
from shardwright.core.samples.schemas import as_blank, hub_features, plain_field, plain_type
from shardwright.util.errors import BadFile
from shardwright.util.media import image_format, medium_of, split_extension

PEEK_BYTES = 16 << 20
"""A cell cannot be read without its page, so in a larger row group only the path is."""


def parquet_schema(file: pq.ParquetFile) -> pa.Schema:
    stored = file.schema_arrow
    twice = [name for name, count in Counter(stored.names).items() if count > 1]
    if twice:
        raise BadFile(f"it has two columns named '{twice[0]}'")
    features, fields = hub_features(stored), []
    blank = _blank_columns(file)
    for raw in stored:
        if raw.name.startswith("__index_level_") and pa.types.is_integer(raw.type):
            continue  # pandas' row numbers, from before the frame was filtered
        field = plain_field(raw, features.get(raw.name))
        if not file.metadata.num_rows or raw.name in blank:
            field = as_blank(field)
        elif is_image(field) or is_file(field.type):
            extension = _first_file(file, raw.name)
            medium = "pdf" if extension == "pdf" else medium_of(extension)
            if is_image(field) and medium in (None, "image"):
                field = image_field(raw.name, image_format(extension))
            elif medium and raw.name not in features:
                field = plain_field(raw, {"_type": medium.title()})
            if is_file(field.type) and medium in ("audio", "video"):
                field = replace(Notes.of(field), extension=extension).on(field)
        fields.append(field)
    return pa.schema([*fields, *((name, pa.int64()) for name in counted_index(file))])


def counted_index(file: pq.ParquetFile) -> dict[str, range]:
    """The frame's index, such as 100, 101, 102, if it has a name and so is data. pandas stores
    such a range in its metadata alone."""
    try:
        [index] = json.loads(file.metadata.metadata[b"pandas"])["index_columns"]
        name, values = index["name"], range(index["start"], index["stop"], index["step"])
    except (KeyError, TypeError, ValueError):
        return {}
    usable = isinstance(name, str) and len(values) == file.metadata.num_rows
    return {name: values} if usable and name not in file.schema_arrow.names else {}


def _blank_columns(file: pq.ParquetFile) -> set[str]:
    """The columns without values, which pandas stores as floats whatever they are in other files.

    The footer counts nulls too, but Arrow aborts the process if it is asked about a damaged one.
    """
    kinds = ((field.name, plain_type(field.type)) for field in file.schema_arrow)
    blank = {name for name, kind in kinds if not pa.types.is_nested(kind) and kind != pa.binary()}
    for rows in (1, 1 << 12):
        if not blank:
            break
        for batch in file.iter_batches(rows, columns=list(blank), use_threads=False):
            columns = zip(batch.schema.names, batch.columns, strict=True)
            blank -= {name for name, column in columns if column.null_count < len(batch)}
            if rows == 1 or not blank:
                break
    return blank


def _first_file(file: pq.ParquetFile, name: str) -> str:
    """The extension that suits the first cell of a `{bytes, path}` column."""
    small = file.metadata.row_group(0).total_byte_size <= PEEK_BYTES
    batches = file.iter_batches(1, columns=[name if small else f"{name}.path"], use_threads=False)
    cell = next((batch[0][0].as_py() for batch in batches), None) or {}
    data, path = cell.get("bytes"), str(cell.get("path") or "")
    by_content = format_of(data) if isinstance(data, bytes) else None
    return by_content or split_extension(path)[1]
