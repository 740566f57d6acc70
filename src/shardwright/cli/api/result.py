"""Opens a result from Python."""

import os
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING

from shardwright.storage.result.manifest import Group, Manifest, ShardEntry, groups_of, version_of
from shardwright.storage.versions.history import manifest_at, open_dataset
from shardwright.util.errors import BuildError, suggest
from shardwright.util.remote_calls import is_url

if TYPE_CHECKING:
    import pyarrow as pa


class Result:
    """A built dataset, as its manifest described it when it was opened."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        address = os.fspath(path)
        self._place = open_dataset(address if is_url(address) else os.path.abspath(address))
        self.manifest: Manifest = manifest_at(self._place)

    @property
    def path(self) -> Path | str:
        """Its folder. In a store, this and the shards are URLs."""
        return _path_or_url(self._place.address)

    @property
    def version(self) -> str:
        return version_of(self.manifest)

    @property
    def name(self) -> str:
        return self.manifest["name"]

    @property
    def counts(self) -> dict[str, int]:
        """`read`, and what became of those: `written`, `filtered`, `rejected` and so on."""
        return self.manifest["counts"]

    @property
    def splits(self) -> dict[str, int]:
        """The number of samples in each split."""
        return {name: split["samples"] for name, split in self.manifest["splits"].items()}

    def shards(self, split: str = "train", group: Group | EllipsisType = ...) -> list[Path | str]:
        """A split's shards: all of them, or with `output.group_by` those of one group."""
        shards = self._entries(split)
        if group is not ...:
            groups = self.groups(split)
            if group not in groups:
                hint = suggest(group, map(repr, list(groups)[:100]))
                raise BuildError(
                    f"The split '{split}' of {self.name} has no group {group!r}. {hint}"
                )
            shards = [shard for shard in shards if shard["group"] == group]
        return [_path_or_url(self._place.of(shard["file"])) for shard in shards]

    def groups(self, split: str = "train") -> dict[Group, int]:
        """The number of samples in each group. It is empty without `output.group_by`."""
        return groups_of(self._entries(split))

    def _entries(self, split: str) -> list[ShardEntry]:
        if split not in self.splits:
            raise BuildError(f"{self.name} has no split '{split}'. {suggest(split, self.splits)}")
        return self.manifest["splits"][split]["shards"]

    def dropped(self) -> "pa.Table":
        """A row for each sample that was not written, with its input, key, outcome and reason."""
        import pyarrow.parquet as pq

        with self._place.open("dropped.parquet") as file:
            return pq.read_table(file)

    def __repr__(self) -> str:
        return f"<Result {self.name}: {self.splits}>"


def _path_or_url(address: str) -> Path | str:
    return address if is_url(address) else Path(address)


def open_result(path: str | os.PathLike[str]) -> Result:
    """Open a result such as `results/photos`, or a published version by its path or URL.

    Without the version, as in `s3://bucket/datasets/photos`, it is the latest.
    """
    return Result(path)
