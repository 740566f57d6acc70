"""Settings of the step `pack`."""

from typing import Annotated, Literal

from pydantic import Field

from shardwright.config.base import Count
from shardwright.config.step import StepSettings


class Pack(StepSettings):
    """Packs the token ids of an input's samples into rows without padding, each of which is one
    stored sample with `input_ids`, `labels` and `seq_lengths`. Other columns are left behind.

    It fits together up to 100,000 samples or 16,777,216 ids at a time.
    """

    code = "shardwright.steps.pack.step:PackStep"
    packs = True

    length: Annotated[Count, Field(le=2**24)]
    """The most ids in a row."""
    overlong: Literal["filter", "split"] = "filter"
    """For a sample with more ids than that. `split` cuts it into pieces, which count as samples."""
