"""Settings that every output has."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from shardwright.config.base import Format

Remainder = Literal["keep", "hold", "spread"]


class OutputSettings(Format):
    version = 2
    merges_remainders: ClassVar[bool] = False
    """Whether the short last pieces of several inputs are joined into full shards, in any
    order. Otherwise the samples keep their order, and only small neighbours are gathered."""
    can_be_read: ClassVar[bool] = True
    """Whether its shards hold whole samples, which `Output.restore` gives back."""
    stores_vectors: ClassVar[bool] = False
    """Whether it can take the columns that `embed` adds."""

    def limits(self) -> tuple[int | None, int | None]:
        """The most samples and the most bytes in one shard."""
        raise NotImplementedError

    def gathered_bytes(self) -> int | None:
        """The size toward which small pieces are gathered, if that is below the limit."""
        return None

    def evenness(self) -> tuple[int, Remainder]:
        """What the shard count of `train` is a multiple of, and what becomes of the rest."""
        return 1, "keep"

    @staticmethod
    def loading_lines(folder: str, name: str, split: Mapping[str, Any]) -> dict[str, str]:
        """Code that loads the split `name`, by reader. The first is a line that sets `data`."""
        raise NotImplementedError


def literal(value: str) -> str:
    """Text as Python spells it, and YAML too."""
    return json.dumps(value, ensure_ascii=False)
