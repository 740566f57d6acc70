"""Settings that choose among a whole dataset's samples."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field, model_validator

from shardwright.config.base import Count, Name, Names, Settings, mistake

Cosine = Annotated[float, Field(strict=True, gt=0, le=1)]


class Criterion(NamedTuple):
    """A column that the planner goes by, and what it takes the values for."""

    column: str
    kind: Literal["hash", "score", "vector"]


class DedupColumn(Settings):
    """Finds duplicates by one column."""

    column: Name
    """The column to compare, as it is after the steps and `embed`."""
    near: Cosine | None = None
    """The column holds vectors, and a sample with at least this cosine to a kept one is a
    duplicate. Without it, values must be equal."""
    prefer: Name | None = None
    """A column of numbers. After a copy outside `train`, the one with the highest stays."""


class Decontaminate(Settings):
    """Filters out the samples of `train` that match a sample of a test set."""

    against: Annotated[Names, Field(min_length=1)]
    """Other datasets of this config, which are built first. All their splits count."""
    column: Name
    """The column to compare, which both sides have."""
    near: Cosine | None = None
    """The column holds vectors, which match from this cosine on. Without it, values must be
    equal."""


class Top(Settings):
    """Keeps the best of `train`, among what `decontaminate` and `dedup` leave."""

    column: Name
    """A column of numbers. The highest are kept, ties go by key, and null and NaN never count."""
    share: Annotated[float, Field(strict=True, gt=0, le=1)] | None = None
    """How much to keep, rounded up to a whole sample: 0.3 is 30%."""
    count: Count | None = None
    """How many to keep, in place of `share`."""

    @model_validator(mode="after")
    def _one_amount(self) -> "Top":
        if self.share is None and self.count is None:
            raise mistake("share", "is required, or else `count`. Say how much to keep.")
        if self.share and self.count:
            raise mistake("count", "cannot go with `share`. Remove one of them.")
        return self
