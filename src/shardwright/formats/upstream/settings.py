"""Settings of the sources that read other datasets of the config."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PrivateAttr, model_validator

from shardwright.config.base import Name, mistake
from shardwright.config.source import SourceSettings

if TYPE_CHECKING:
    from shardwright.config.dataset import Dataset


class Upstream(SourceSettings):
    code = "shardwright.formats.upstream.read:UpstreamSource"
    # Each input's identity holds its dataset's weight, so another weight converts no other part.
    outside_parts = ("limit_files", "mix")

    _datasets: "dict[str, Dataset]" = PrivateAttr(default_factory=dict)

    @property
    def weights(self) -> dict[str, float]:
        raise NotImplementedError

    @property
    def upstream(self) -> list[str]:
        return list(self.weights)

    @property
    def datasets(self) -> "dict[str, Dataset]":
        """The settings of those that it reads. The config as a whole fills this in."""
        return self._datasets

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(s for other in self._datasets.values() for s in other.splits))

    @property
    def chosen_key(self) -> bool:
        return super().chosen_key or any(d.source.chosen_key for d in self._datasets.values())


class OneDataset(Upstream):
    """`source: {dataset: NAME}` reads another dataset of this config, which is built first. Its
    splits, keys, types, classes and vectors carry over."""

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
    seeded = True
    format: Literal["mix"] = "mix"
    mix: Annotated[dict[Name, Annotated[float, Field(gt=0, le=100)]], Field(min_length=1)]
    """How often the `train` samples of each dataset are used: 3 repeats each three times, 0.25
    takes a quarter by a seeded hash of the key, and 1.5 does both."""

    @property
    def weights(self) -> dict[str, float]:
        return self.mix

    @model_validator(mode="after")
    def _keys_stay_unique(self) -> "Mix":
        if self.key_column:
            raise mistake("key_column", "would give copies one key. Set it in each dataset.")
        return self
