"""What a Parquet file's columns hold, from its footer and at most one cell of each."""

import re

import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.base.errors import BadFile
from shardwright.base.media import image_format, split_extension
from shardwright.records.columns import image_field, is_image
from shardwright.records.images import sniff
from shardwright.records.schemas import as_blank, hub_features, plain_field

PEEK_BYTES = 16 << 20
"""A cell cannot be read without its page, so in a larger column chunk only the path is."""
OTHER_MEDIA = {
    "Audio": rb"RIFF....WAVE|fLaC|OggS|ID3|\xff[\xf2\xf3\xfa\xfb]|....ftypM4A",
    "Video": rb"RIFF....AVI |\x1aE\xdf\xa3|....ftyp(isom|mp4|qt)",
    "Pdf": rb"%PDF",
}
OTHER_EXTENSIONS = {
    **dict.fromkeys(("wav", "flac", "mp3", "ogg", "opus", "m4a"), "Audio"),
    **dict.fromkeys(("mp4", "mkv", "webm", "avi", "mov"), "Video"),
    "pdf": "Pdf",
}


def parquet_schema(file: pq.ParquetFile) -> pa.Schema:
    stored = file.schema_arrow
    if twice := [name for name in stored.names if stored.names.count(name) > 1]:
        raise BadFile(f"it has two columns named '{twice[0]}'")
    features, fields = hub_features(stored), []
    leaves = {file.schema.column(number).path: number for number in range(len(file.schema))}
    for raw in stored:
        if raw.name.startswith("__index_level_"):  # pandas' row labels
            continue
        field = plain_field(raw, features.get(raw.name))
        if not file.metadata.num_rows or _all_null(file, leaves.get(raw.name)):
            field = as_blank(field)
        elif is_image(field):
            kind = _first_file(file, raw.name, leaves[f"{raw.name}.bytes"])
            if kind not in OTHER_MEDIA:
                field = image_field(raw.name, kind)
            elif raw.name not in features:
                field = plain_field(raw, {"_type": kind})
        fields.append(field)
    return pa.schema(fields)


def _all_null(file: pq.ParquetFile, leaf: int | None) -> bool:
    """pandas stores a column without values as floats, whatever it is in other files."""
    if leaf is None:
        return False
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return all(
        getattr(group.column(leaf).statistics, "null_count", None) == group.num_rows
        for group in groups
        if group.num_rows
    )


def _first_file(file: pq.ParquetFile, name: str, leaf: int) -> str | None:
    """The image format of a `{bytes, path}` column's first cell, or a key of `OTHER_MEDIA`."""
    small = file.metadata.row_group(0).column(leaf).total_uncompressed_size <= PEEK_BYTES
    batches = file.iter_batches(1, columns=[name if small else f"{name}.path"], use_threads=False)
    cell = next(batches)[0].to_pylist()[0] or {}
    data, path = cell.get("bytes"), str(cell.get("path") or "")
    if isinstance(data, bytes):
        others = (kind for kind, start in OTHER_MEDIA.items() if re.match(start, data, re.DOTALL))
        if kind := sniff(data) or next(others, None):
            return kind
    extension = split_extension(path)[1]
    return image_format(extension) or OTHER_EXTENSIONS.get(extension)
