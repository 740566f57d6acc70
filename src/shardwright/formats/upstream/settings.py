"""Settings of the sources that read other datasets of the config."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from shardwright.config.base import Name, mistake
from shardwright.config.curation import Budget
from shardwright.config.upstream import MOST_COPIES, Upstream

CODE = "shardwright.formats.upstream.read:UpstreamSource"


class OneDataset(Upstream):
    """`source: {dataset: NAME}` reads another dataset of this config, which is built first. Its
    splits, keys, types, classes and vectors carry over."""

    code = CODE
    format: Literal["dataset"] = "dataset"
    dataset: Name
    """The dataset to read."""

    @property
    def weights(self) -> dict[str, float]:
        return {self.dataset: 1}


class Mix(Upstream):
    """`source: {mix: {photos: 1, art: 3}}` reads several datasets of this config. The column
    `source` names each sample's origin, and a column that one of them lacks is null."""

    version = 2
    code = CODE
    mixes = True
    seeded = True
    format: Literal["mix"] = "mix"
    mix: Annotated[dict[Name, Annotated[float, Field(gt=0, le=MOST_COPIES)]], Field(min_length=1)]
    """How often the `train` samples of each dataset are used: 3 repeats each three times, 0.25
    takes a quarter by a seeded hash of the key, and 1.5 does both. With `budget`, they are shares.
    No dataset is used over 100 times."""
    budget: Budget | None = None
    """`{tokens: N}` or `{samples: N}`: how large `train` is to be."""

    @property
    def weights(self) -> dict[str, float]:
        return self.mix

    @model_validator(mode="after")
    def _keys_stay_unique(self) -> "Mix":
        if self.key_column:
            raise mistake("key_column", "would give copies one key. Set it in each dataset.")
        return self
