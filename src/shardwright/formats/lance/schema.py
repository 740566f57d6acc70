"""The columns of a Lance table, and which of them Lance can take."""

import pyarrow as pa

from shardwright.core.samples.columns import KEY, user_fields
from shardwright.core.samples.notes import Notes
from shardwright.util.errors import BuildError

VECTORS = "vectors"
"""The file beside a data file that holds the columns of `embed`."""
RESERVED = (
    "_distance", "_rowid", "_rowaddr", "_rowoffset",
    "_row_created_at_version", "_row_last_updated_at_version",
)  # fmt: skip
UNCOMPRESSED_MEDIA = ("bmp", "tif", "tiff", "wav", "aif", "aiff", "au", "sph")
AS_IT_IS = {"lance-encoding:compression": "none"}


def data_schema(schema: pa.Schema) -> pa.Schema:
    """What a part's files hold. It does not depend on `embed`."""
    fields = user_fields(schema)
    for name in (field.name for field in fields):
        if not name or name in RESERVED or "." in name or "`" in name:
            raise BuildError(
                f"Lance does not allow a column named '{name}' (no dots, no backticks, and none "
                "of its own names). Change it with the step `rename`."
            )
    stored = [field.with_type(_storable(field.type, field.name)) for field in fields]
    return pa.schema([schema.field(KEY), *(field.with_nullable(True) for field in stored)])


def _storable(kind: pa.DataType, column: str) -> pa.DataType:
    """The type itself, or the nearest that Lance has."""
    types = pa.types
    if types.is_decimal32(kind) or types.is_decimal64(kind):
        return pa.decimal128(kind.precision, kind.scale)
    if types.is_fixed_size_list(kind) and kind.list_size and types.is_primitive(kind.value_type):
        return kind
    if types.is_fixed_size_list(kind) or types.is_list(kind):
        return pa.list_(_storable(kind.value_type, column))
    if types.is_map(kind):
        return pa.map_(kind.key_type, _storable(kind.item_type, column))
    if types.is_struct(kind):
        if not kind.num_fields:
            raise BuildError(
                f"the column '{column}' holds objects without any field, which Lance cannot "
                "store. Leave it out with the step `select`."
            )
        return pa.struct([field.with_type(_storable(field.type, column)) for field in kind])
    return kind


def file_schema(data: pa.Schema) -> pa.Schema:
    """A data file's columns, which say only whether to compress them.

    Their notes are in the table alone: Lance writes a field's metadata in a random order, so a
    second key would change the file's bytes, and with them its name, from build to build.
    """
    return pa.schema(
        pa.field(field.name, field.type, field.nullable, AS_IT_IS if _is_packed(field) else None)
        for field in data
    )


def _is_packed(field: pa.Field) -> bool:
    """Whether it holds compressed media. Compressing those takes five times as long as storing."""
    notes = Notes.of(field)
    extension = notes.image or notes.audio or notes.video
    return bool(extension) and extension not in UNCOMPRESSED_MEDIA


def table_schema(data: pa.Schema, vectors: pa.Schema, image: str | None) -> pa.Schema:
    """The table's columns. Vectors follow the others, but an image that comes last stays last."""
    fields = list(data)
    place = len(fields) - 1 if fields[-1].name == image else len(fields)
    return pa.schema([*fields[:place], *vectors, *fields[place:]])
