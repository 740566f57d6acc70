"""Settings that every output has."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal

from shardwright.config.base import Format, Name

VECTOR, TEXT_VECTOR, SIMILARITY = "vector", "text_vector", "similarity"
"""The columns that `embed` adds."""
Remainder = Literal["keep", "hold", "spread"]
Splits = Mapping[str, Mapping[str, Any]]
"""As in a manifest."""


class OutputSettings(Format):
    version = 2
    outside_parts: ClassVar[tuple[str, ...]] = ("shard_names", "group_by")
    merges_remainders: ClassVar[bool] = False
    """Whether the short last pieces of several inputs are joined into full shards, in any
    order. Otherwise the samples keep their order, and only small neighbours are gathered."""
    has_early_shards: ClassVar[bool] = False
    """Whether it implements `create_shard`, by which `convert` can spare a merge."""
    gathers_large: ClassVar[bool] = False
    """Whether large neighbours are gathered too, though that copies them."""
    can_be_read: ClassVar[bool] = True
    """Whether its shards hold whole samples, so that another dataset can read them."""
    varying_files: ClassVar[tuple[str, ...]] = ()
    """Patterns of the index files whose bytes differ between two builds of the same data."""
    stores_vectors: ClassVar[bool] = False
    """Whether it can take the columns that `embed` adds."""
    opened_whole: ClassVar[bool] = False
    """Whether its reader needs all the files of a dataset, and cannot read a shard alone."""
    ignored_files: ClassVar[tuple[str, ...]] = ()
    """Globs of the files that its readers may write in a result. A `*` spans folders."""

    shard_names: Literal["numbered", "content"] = "numbered"
    """`content` names a shard by its split and checksum, so that a name never means two things,
    and a shard keeps its name when others come and go."""
    group_by: Name | None = None
    """A column of text, integers or bool. Each shard then holds one value of it, which the manifest
    gives as its `group`. A split has up to 10,000 groups."""

    @abstractmethod
    def limits(self) -> tuple[int | None, int | None]:
        """The most samples and the most bytes in one shard."""

    def gathered_bytes(self) -> int | None:
        """The size toward which small pieces are gathered, if that is below the limit."""
        return None

    def evenness(self) -> tuple[int, Remainder]:
        """What the shard count of `train` is a multiple of, and what becomes of the rest."""
        return 1, "keep"

    @staticmethod
    @abstractmethod
    def loading_lines(folder: str, name: str, splits: Splits) -> dict[str, str]:
        """Code that loads the split `name`, by reader. The first is a line that sets `data`.

        `folder` is a path, or the URL of a published version.
        """

    @staticmethod
    def loading_line_for(shards: str, folder: str, name: str) -> str:
        """A line that sets `data` to some shards of a split. `shards` is code for their paths."""
        return f"data = {shards}"

    @staticmethod
    def notes(folder: str, name: str, split: Mapping[str, Any]) -> list[str]:
        """What the summary adds about a split that has samples."""
        return []

    @staticmethod
    def accepts_rewritten(path: Path, splits: Splits) -> bool:
        """Whether this index file, which someone else wrote over ours, will do for its reader."""
        return False
