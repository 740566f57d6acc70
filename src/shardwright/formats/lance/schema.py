"""The columns of a Lance table, and which columns Lance and the embedding can take."""

import pyarrow as pa

from shardwright.core.samples.columns import KEY, describe, field_of, user_fields
from shardwright.steps.embed.settings import Embed
from shardwright.util.errors import BuildError

VECTOR, TEXT_VECTOR, SIMILARITY = "vector", "text_vector", "similarity"
VECTORS = "vectors"
"""The file beside a data file that holds those three columns."""
RESERVED = (
    "_distance", "_rowid", "_rowaddr", "_rowoffset",
    "_row_created_at_version", "_row_last_updated_at_version",
)  # fmt: skip


def data_schema(schema: pa.Schema) -> pa.Schema:
    """What a part's files hold. It owes nothing to `embed`."""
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


def vector_schema(embed: Embed, size: int) -> pa.Schema:
    vector = pa.list_(pa.float32(), size)
    of_text = {TEXT_VECTOR: vector, SIMILARITY: pa.float32()} if embed.text and embed.image else {}
    return pa.schema({VECTOR: vector} | of_text)


def table_schema(data: pa.Schema, vectors: pa.Schema, embed: Embed) -> pa.Schema:
    """Vectors follow the other columns, but an image that comes last stays last."""
    fields = list(data)
    place = len(fields) - (fields[-1].name == embed.image)
    return pa.schema([*fields[:place], *vectors, *fields[place:]])


def check_embed(embed: Embed, schema: pa.Schema) -> None:
    embed = embed.for_columns(schema.names)
    needs = {"image": (embed.image, pa.binary()), "text": (embed.text, pa.string())}
    for setting, (name, kind) in needs.items():
        if name is None:
            continue
        try:
            field = field_of(schema, name)
        except BuildError as error:
            raise BuildError(f"for `embed.{setting}`, {error}") from None
        if field.type != kind:
            raise BuildError(
                f"`embed.{setting}` needs a column of {setting}, but '{name}' is "
                f"{describe(field)}. Name another column."
            )
    for name in vector_schema(embed, 1).names:
        if name in schema.names:
            raise BuildError(
                f"`embed` adds the column '{name}', which the data has already. Change that one "
                "with the step `rename`, or leave it out with `select`."
            )
