"""The columns that `embed` reads and adds."""

import pyarrow as pa

from shardwright.config.output import SIMILARITY, TEXT_VECTOR, VECTOR
from shardwright.core.samples.columns import describe, field_of
from shardwright.steps.embed.settings import Embed
from shardwright.util.errors import BuildError


def vector_schema(embed: Embed, size: int) -> pa.Schema:
    """Return the columns that `embed` adds, for vectors of `size` numbers."""
    vector = pa.list_(pa.float32(), size)
    if embed.text and embed.image:
        return pa.schema({VECTOR: vector, TEXT_VECTOR: vector, SIMILARITY: pa.float32()})
    return pa.schema({VECTOR: vector})


def check_embed(embed: Embed, schema: pa.Schema) -> None:
    """Refuse a schema that lacks the columns to embed, or has those that `embed` adds."""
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
            without = ", or set `embed.image: null`" if setting == "image" and embed.text else ""
            raise BuildError(
                f"`embed.{setting}` needs a column of {setting}, but '{name}' is "
                f"{describe(field)}. Name another column{without}."
            )
    for name in vector_schema(embed, 1).names:
        if name in schema.names:
            raise BuildError(
                f"`embed` adds the column '{name}', which the data has already. Change that one "
                "with the step `rename`, or leave it out with `select`."
            )
