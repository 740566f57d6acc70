"""Checks that a column has the type that curation needs of it."""

import pyarrow as pa
from pyarrow.types import is_boolean, is_decimal, is_floating, is_integer

from shardwright.config.curation import Criterion
from shardwright.config.dataset import Dataset
from shardwright.config.output import SIMILARITY
from shardwright.core.samples.columns import describe, field_of, is_list
from shardwright.steps.embed.columns import vector_schema
from shardwright.util.errors import BuildError


def check_criterion(schema: pa.Schema, criterion: Criterion) -> pa.Field:
    field = field_of(schema, criterion.column)
    if criterion.kind == "score" and not _is_number(field.type):
        raise BuildError(
            f"'{field.name}' is {describe(field)}, not a number. Name another column, or make it "
            "one with the step `cast` or `python`."
        )
    if criterion.kind == "vector" and not (
        is_list(field.type) and _is_number(field.type.value_type)
    ):
        raise BuildError(
            f"'{field.name}' is {describe(field)}, but `near` compares lists of numbers. Name a "
            "column such as the `vector` of `embed`, or remove `near` to compare exactly."
        )
    return field


def with_embedded(dataset: Dataset, schema: pa.Schema, criterion: Criterion) -> pa.Schema:
    """Return the columns that curation can use: those after the steps, and those of `embed`."""
    if not dataset.embed:
        return schema
    added = vector_schema(dataset.embed.for_columns(schema.names), -1)
    name = criterion.column
    expected = name in dataset.embed.columns or (name == SIMILARITY and name not in schema.names)
    if expected and name not in added.names:
        raise BuildError(
            f"`embed` makes '{name}' only from an image and a text. Name both, as `embed.image` "
            "and `embed.text`. If the column is your own, set `embed.image: null`."
        )
    return pa.schema([*schema, *added])


def _is_number(kind: pa.DataType) -> bool:
    return any(test(kind) for test in (is_integer, is_floating, is_decimal, is_boolean))
