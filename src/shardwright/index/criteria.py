"""The forms in which selections get their columns: as a part stores them, and as they are read."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.types import is_decimal

from shardwright.config.curation import Criterion
from shardwright.config.dataset import Dataset
from shardwright.config.output import SIMILARITY
from shardwright.core.samples import fields
from shardwright.core.samples.columns import describe, empty_batch, is_list, is_number
from shardwright.core.samples.equality import blanks_as_nulls, comparable, comparable_across
from shardwright.core.samples.hashing import as_array, hash_rows
from shardwright.core.samples.notes import Notes
from shardwright.core.samples.signatures import signature_column
from shardwright.core.samples.words import VERSION, word_lists
from shardwright.steps.embed.columns import vector_schema
from shardwright.util.errors import BuildError

LARGEST = np.finfo(np.float64).max
NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"


def _hashes(values: pa.Array) -> pa.Array:
    """Hash each value. A null stays one, and so equals nothing."""
    return pc.if_else(values.is_valid(), as_array(hash_rows([values], len(values))), None)


STORED_AS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "hash": _hashes,
    "shared_hash": _hashes,
    "signature": signature_column,
    "words": word_lists,
}
"""By kind, what `convert` makes of the values. Those of other kinds are stored as they are."""
OF_TEXT = ("signature", "words")


def versions(criteria: Sequence[Criterion]) -> list[str]:
    """Return what else shapes the stored form of these criteria, for the names of parts."""
    return [VERSION for each in criteria if each.kind in OF_TEXT]


def to_store(batch: pa.RecordBatch, criteria: Sequence[Criterion]) -> pa.RecordBatch:
    """Make the columns that a part holds for these criteria, each named after its own."""
    stored = batch.select([])
    for criterion in dict.fromkeys(each.stored for each in criteria):
        if criterion.kind in STORED_AS:
            form = comparable_across if criterion.kind == "shared_hash" else comparable
            values = form(batch, criterion.column)
            stored = stored.append_column(str(criterion), STORED_AS[criterion.kind](values))
        else:
            field, values, _ = fields.find(batch, criterion.column)
            stored = stored.append_column(field.with_name(str(criterion)), values)
    return stored


def as_read(criterion: Criterion, field: pa.Field, values: pa.Array) -> tuple[pa.Field, pa.Array]:
    """Turn a stored column into what its selection takes.

    A score is an integer or a float, and null if it is no number. A category is text.
    """
    if criterion.kind == "category":
        known = blanks_as_nulls(values) if pa.types.is_floating(field.type) else values
        values = fields.as_text(field, known)
    elif criterion.kind == "score" and not pa.types.is_integer(field.type):
        if field.type == pa.string():  # from JSON
            numbers = pc.if_else(pc.match_substring_regex(values, NUMBER), values, None)
            values = pc.utf8_trim_whitespace(numbers)
        scores = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        values = pa.array(scores.clip(-LARGEST, LARGEST), mask=np.isnan(scores))  # for JSON's sake
    else:
        return field, values
    return pa.field(field.name, values.type), values


def check_criterion(schema: pa.Schema, criterion: Criterion) -> pa.Field:
    """Return the criterion's field, or raise if there is none of a type that suits it."""
    field = fields.find(empty_batch(schema), criterion.column).field
    kind, untyped = field.type, field.metadata == fields.FROM_JSON
    if criterion.kind == "score" and not (untyped or _is_number(kind)):
        raise BuildError(
            f"'{field.name}' is {describe(field)}, not a number. Name another column, or make it "
            "one with the step `cast` or `python`."
        )
    if criterion.kind == "vector" and not (is_list(kind) and _is_number(kind.value_type)):
        raise BuildError(
            f"'{field.name}' is {describe(field)}, but `near` compares lists of numbers. Name a "
            "column such as the `vector` of `embed`, or remove `near` to compare exactly."
        )
    if criterion.kind in OF_TEXT and (kind != pa.string() or Notes.of(field).free_json):
        raise BuildError(
            f"'{field.name}' is {describe(field)}, not text. Name another column, or make one with "
            "the step `cast` or `python`."
        )
    if criterion.kind == "category" and (pa.types.is_nested(kind) or kind == pa.binary()):
        raise BuildError(
            f"'{field.name}' is {describe(field)}, not a single value such as a name or a number. "
            "Name another column, or make one with the step `python`."
        )
    return field


def with_embedded(dataset: Dataset, schema: pa.Schema) -> pa.Schema:
    """Return the columns that selections can use: those after the steps, and those of `embed`."""
    if not dataset.embed:
        return schema
    added = vector_schema(dataset.embed.for_columns(schema.names), -1)
    for setting, (name, _) in dataset.criteria:
        expected = name in dataset.embed.columns or (
            name == SIMILARITY and name not in schema.names
        )
        if expected and name not in added.names:
            raise BuildError(
                f"{setting}: `embed` makes '{name}' only from an image and a text. Name both, as "
                "`embed.image` and `embed.text`. If the column is your own, set "
                "`embed.image: null`."
            )
    return pa.schema([*schema, *added])


def _is_number(kind: pa.DataType) -> bool:
    return is_number(kind) or is_decimal(kind)
