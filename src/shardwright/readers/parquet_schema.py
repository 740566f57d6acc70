"""What a Parquet file's columns hold, from its footer and at most one cell of each."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.base.errors import BadFile
from shardwright.base.magic import MEDIA, media_of
from shardwright.base.media import image_format, split_extension
from shardwright.records.columns import image_field, is_image
from shardwright.records.images import sniff
from shardwright.records.schemas import as_blank, hub_features, plain_field

PEEK_BYTES = 16 << 20
"""A cell cannot be read without its page, so in a larger column chunk only the path is."""
OTHER_EXTENSIONS = {
    **dict.fromkeys(("wav", "flac", "mp3", "ogg", "opus", "m4a"), "Audio"),
    **dict.fromkeys(("mp4", "mkv", "webm", "avi", "mov"), "Video"),
    "pdf": "Pdf",
}


def parquet_schema(file: pq.ParquetFile) -> pa.Schema:
    stored = file.schema_arrow
    if twice := [name for name, count in Counter(stored.names).items() if count > 1]:
        raise BadFile(f"it has two columns named '{twice[0]}'")
    features, fields = hub_features(stored), []
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    leaves = {file.schema.column(number).path: number for number in range(len(file.schema))}
    for raw in stored:
        if raw.name.startswith("__index_level_") and pa.types.is_integer(raw.type):
            continue  # pandas' row numbers, from before the frame was filtered
        field = plain_field(raw, features.get(raw.name))
        if not file.metadata.num_rows or _all_null(groups, leaves.get(raw.name)):
            field = as_blank(field)
        elif is_image(field):
            kind = _first_file(file, raw.name, leaves[f"{raw.name}.bytes"])
            if kind not in MEDIA:
                field = image_field(raw.name, kind)
            elif raw.name not in features:
                field = plain_field(raw, {"_type": kind})
        fields.append(field)
    return pa.schema([*fields, *((name, pa.int64()) for name in counted_index(file))])


def counted_index(file: pq.ParquetFile) -> dict[str, range]:
    """pandas stores an index such as 100, 101, 102 in its notes alone. One with a name is data."""
    try:
        [index] = json.loads(file.metadata.metadata[b"pandas"])["index_columns"]
        name, values = index["name"], range(index["start"], index["stop"], index["step"])
    except (KeyError, TypeError, ValueError):
        return {}
    usable = isinstance(name, str) and len(values) == file.metadata.num_rows
    return {name: values} if usable and name not in file.schema_arrow.names else {}


def _all_null(groups: list[pq.RowGroupMetaData], leaf: int | None) -> bool:
    """pandas stores a column without values as floats, whatever it is in other files."""
    if leaf is None:
        return False
    return all(
        getattr(group.column(leaf).statistics, "null_count", None) == group.num_rows
        for group in groups
        if group.num_rows
    )


def _first_file(file: pq.ParquetFile, name: str, leaf: int) -> str | None:
    """The image format of a `{bytes, path}` column's first cell, or a key of `MEDIA`."""
    small = file.metadata.row_group(0).column(leaf).total_uncompressed_size <= PEEK_BYTES
    batches = file.iter_batches(1, columns=[name if small else f"{name}.path"], use_threads=False)
    cell = next(batches)[0].to_pylist()[0] or {}
    data, path = cell.get("bytes"), str(cell.get("path") or "")
    if isinstance(data, bytes) and (kind := sniff(data) or media_of(data)):
        return kind
    extension = split_extension(path)[1]
    return image_format(extension) or OTHER_EXTENSIONS.get(extension)
