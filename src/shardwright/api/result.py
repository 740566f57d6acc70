"""Opens a result from Python."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from shardwright.base.errors import BuildError, suggest
from shardwright.result.manifest import Manifest, read_manifest

if TYPE_CHECKING:
    import pyarrow as pa


class Result:
    """A built dataset, as its manifest described it when it was opened."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.manifest: Manifest = read_manifest(Path(path))

    @property
    def name(self) -> str:
        return self.manifest["name"]

    @property
    def counts(self) -> dict[str, int]:
        """`read`, and what became of those: `written`, `filtered`, `rejected` and so on."""
        return self.manifest["counts"]

    @property
    def splits(self) -> dict[str, int]:
        """The number of samples in each."""
        return {name: split["samples"] for name, split in self.manifest["splits"].items()}

    def shards(self, split: str = "train") -> list[Path]:
        if split not in self.splits:
            raise BuildError(f"{self.name} has no split '{split}'. {suggest(split, self.splits)}")
        return [self.path / shard["file"] for shard in self.manifest["splits"][split]["shards"]]

    def dropped(self) -> "pa.Table":
        """A row for each sample that was not written, with its input, key, outcome and reason."""
        import pyarrow.parquet as pq

        with (self.path / "dropped.parquet").open("rb") as file:
            return pq.read_table(file)

    def __repr__(self) -> str:
        return f"<Result {self.name}: {self.splits}>"


def open_result(path: str | os.PathLike[str]) -> Result:
    """`path` is a dataset's folder, such as `results/photos`."""
    return Result(path)
