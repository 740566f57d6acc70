"""What the settings of all sources share that read other datasets of the config."""

from typing import ClassVar

from pydantic import PrivateAttr

from shardwright.config.base import ModelRef
from shardwright.config.dataset import Dataset
from shardwright.config.source import SourceSettings

MOST_COPIES = 100


class Upstream(SourceSettings):
    mixes: ClassVar[bool] = False
    """Whether it gives each sample a new key, and the name of its dataset."""
    # Each input's identity holds its dataset's weight, so another weight converts no other part.
    outside_parts = ("limit_files", "mix", "budget")

    _datasets: dict[str, Dataset] = PrivateAttr(default_factory=dict)

    @property
    def weights(self) -> dict[str, float]:
        raise NotImplementedError

    @property
    def upstream(self) -> list[str]:
        return list(self.weights)

    @property
    def datasets(self) -> dict[str, Dataset]:
        """The settings of the datasets that it reads. The config as a whole fills this in."""
        return self._datasets

    def tokenizers(self) -> list[ModelRef]:
        return [model for other in self._datasets.values() for model in other.tokenizers()]

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(s for other in self._datasets.values() for s in other.splits))

    @property
    def chosen_key(self) -> bool:
        return super().chosen_key or any(d.source.chosen_key for d in self._datasets.values())

    def earlier_splits(self, by_group: bool) -> int:
        if self.mixes and not by_group:  # its keys are new
            return 0
        datasets = self._datasets.values()
        return max(d.source.earlier_splits(by_group) + bool(d.split) for d in datasets)
