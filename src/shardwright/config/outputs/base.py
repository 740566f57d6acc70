"""Settings that every output has."""

from typing import ClassVar, Literal

from shardwright.config.base import Format

Remainder = Literal["keep", "hold", "spread"]


class OutputSettings(Format):
    merges_remainders: ClassVar[bool] = False
    """Whether the short last pieces of several inputs are joined into full shards."""

    def limits(self) -> tuple[int | None, int | None]:
        """The most samples and the most bytes in one shard."""
        raise NotImplementedError

    def evenness(self) -> tuple[int, Remainder]:
        """What the shard count of `train` is a multiple of, and what becomes of the rest."""
        return 1, "keep"
