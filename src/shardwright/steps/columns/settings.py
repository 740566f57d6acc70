"""Settings of the steps that reshape columns."""

from typing import Annotated

from pydantic import AfterValidator, Field

from shardwright.config.base import Count, Name, Names, mistake
from shardwright.config.step import NewName, Scalar, Shorthand, StepSettings, Tensor, TypeName


def _each_once(names: list[str]) -> list[str]:
    if twice := [name for name in names if names.count(name) > 1]:
        raise mistake("", f"lists '{twice[0]}' twice. Remove one.")
    return names


class Tensors(Shorthand):
    """Turns columns of raw bytes or lists into arrays. A cell of another size is rejected.

    An array has under 2^31 elements.
    """

    code = "shardwright.steps.columns.tensors:TensorsStep"
    columns: Annotated[dict[NewName, Tensor], Field(min_length=1)]


class MinWords(StepSettings):
    """Filters out samples whose text is too short."""

    code = "shardwright.steps.columns.min_words:MinWordsStep"
    column: Name
    """The text column."""
    count: Count
    """The least number of words, which any white space separates."""


class Select(Shorthand):
    """Keeps only the listed columns, in that order."""

    code = "shardwright.steps.columns.select:SelectStep"
    columns: Annotated[Names, Field(min_length=1), AfterValidator(_each_once)]


class Explode(Shorthand):
    """Makes one sample of each item of a list column, or of several that are equally long. The
    other columns are copied. A sample without any item is filtered out."""

    code = "shardwright.steps.columns.explode:ExplodeStep"
    columns: Annotated[Names, Field(min_length=1), AfterValidator(_each_once)]


class Rename(Shorthand):
    """Renames columns: a map from old name to new."""

    code = "shardwright.steps.columns.rename:RenameStep"
    columns: Annotated[dict[Name, NewName], Field(min_length=1)]


class Cast(Shorthand):
    """Changes types: a map from column to `bool`, `int8` to `uint64`, `float16` to `float64`,
    `string`, `binary`, `image`, `audio`, `video`, `date32` or `timestamp[s]` (also `ms`, `us`,
    `ns`, and `timestamp[s, tz=UTC]`). A value that does not fit is rejected, as is a time outside
    the years 1 to 9999."""

    code = "shardwright.steps.columns.cast:CastStep"
    columns: Annotated[dict[NewName, TypeName], Field(min_length=1)]


class MapValues(StepSettings):
    """Replaces a column's values by others. Nulls stay null."""

    code = "shardwright.steps.columns.map_values:MapValuesStep"
    column: NewName
    """The column to change."""
    values: Annotated[dict[str, Scalar | None], Field(min_length=1)]
    """A map from old value (or class name) to new. All new values have one type."""
    default: Scalar | None = None
    """What a value that is not listed becomes. Without it, its sample is rejected."""
