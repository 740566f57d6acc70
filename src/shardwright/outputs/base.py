"""What an output does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.base.files import sha256_file
from shardwright.cache.data_file import DataFile
from shardwright.cache.loans import Places
from shardwright.config import Dataset
from shardwright.config.outputs.base import OutputSettings
from shardwright.plan.recipes import Recipe
from shardwright.records.bounds import Bounds
from shardwright.records.columns import Wanted, user_fields
from shardwright.records.ledger import Ledger

S = TypeVar("S", bound=OutputSettings)


@dataclass(frozen=True)
class Encoded:
    batch: pa.RecordBatch
    """The rows that could be encoded, with all their columns."""
    lengths: NDArray[np.int64]
    """The bytes that each will take in a file, or a close upper bound."""
    payload: Any
    """Whatever the output's own `ChunkFile` needs to write them."""


class ChunkFile(Protocol):
    def write(self, encoded: Encoded, start: int, stop: int) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Merged:
    sha256: str
    vectors: Path | None = None


@dataclass(frozen=True)
class Shard:
    """A cached file that is to be published."""

    stored: DataFile
    rows: NDArray[np.int64] | None = None
    """The rows to show, where `can_hide_rows` let the planner link a file that has others."""


class Output(ABC, Generic[S]):
    suffix: ClassVar[str]
    overhead: int = 0
    """The bytes of a file besides its samples."""
    can_hide_rows: ClassVar[bool] = False
    """Whether a file can be published without some of its rows, unchanged."""

    def __init__(self, dataset: Dataset, schema: pa.Schema) -> None:
        """Raises `BuildError` where the settings do not fit the columns."""
        self.dataset = dataset
        self.settings: S = dataset.output  # type: ignore[assignment]
        self.schema = schema

    @staticmethod
    def needs(settings: Any) -> Wanted:
        """The columns that the output stores, as far as the settings tell."""
        return None

    def content_columns(self) -> list[str]:
        """The stored columns, which `dedup: content` compares."""
        return [field.name for field in user_fields(self.schema)]

    @property
    def bounds(self) -> Bounds:
        samples, size = self.settings.limits()
        return Bounds(samples, None if size is None else size - self.overhead)

    @abstractmethod
    def encode(self, batch: pa.RecordBatch, ledger: Ledger) -> Encoded:
        """Prepare a batch for writing, and reject the rows that cannot be stored."""

    @abstractmethod
    def create(self, path: Path) -> ChunkFile:
        """Start one file of a part."""

    def create_borrowing(self, path: Path, places: Places) -> ChunkFile | None:
        """Start a file that leaves some bytes in the input, if the output can merge from one."""
        return None

    def seal(self, path: Path) -> str:
        """The checksum of a part's file that is to be published. Writes what must go beside it."""
        return sha256_file(path)

    @abstractmethod
    def merge(self, recipe: Recipe, chunks: Sequence[DataFile], path: Path) -> Merged:
        """Copy the recipe's samples into a new file, and seal it."""

    @abstractmethod
    def assemble(self, folder: Path, name: str, splits: dict[str, list[Shard]]) -> dict[str, Any]:
        """Link the shards into `folder`, write the index files, and return the manifest's
        `splits`. A split may have no shards."""

    def warnings(self, splits: dict[str, Any]) -> list[str]:
        """Lines for the summary, given what `assemble` returned."""
        return []

    @staticmethod
    @abstractmethod
    def read(folder: Path, manifest: dict[str, Any], split: str) -> Iterator[dict[str, Any]]:
        """A published split's samples in order, for the report. It must start quickly, and
        unpickle nothing. An image is its encoded bytes."""

    @staticmethod
    @abstractmethod
    def count_with_reader(folder: Path, manifest: dict[str, Any], split: str) -> int:
        """Read every sample of a published split with the format's own library."""
