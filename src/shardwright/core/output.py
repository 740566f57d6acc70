"""The interface of an output, which encodes samples once and later only links or copies them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.config.dataset import Dataset
from shardwright.config.output import OutputSettings
from shardwright.core import shard_names as names
from shardwright.core.bounds import Bounds
from shardwright.core.byte_ranges import ByteRanges
from shardwright.core.errors import about
from shardwright.core.ledger import Ledger
from shardwright.core.recipes import Recipe
from shardwright.core.samples.columns import Wanted, user_fields
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.storage.result.manifest import FileEntry, Manifest, ShardEntry, Split
from shardwright.util.files import link_or_copy

S = TypeVar("S", bound=OutputSettings)


@dataclass(frozen=True)
class Encoded:
    batch: pa.RecordBatch
    """The rows that could be encoded, with all their columns."""
    lengths: NDArray[np.int64]
    """The bytes that each will take in a file, or a close upper bound."""
    payload: Any
    """Whatever the output's own `ChunkFile` needs to write them."""
    keys_intact: bool = True
    """Whether `restore` will give back their keys. If not, the result lists those beside it."""

    @cached_property
    def ends(self) -> NDArray[np.int64]:
        """The running sum of `lengths`."""
        return np.cumsum(self.lengths)


class PatternSplit(Split):
    pattern: str | None
    """Its shards in braces, from the dataset's folder."""


class ChunkFile(Protocol):
    def write(self, encoded: Encoded, start: int, stop: int) -> None: ...

    def close(self) -> FileInfo: ...


@dataclass(frozen=True)
class Origin:
    """The input that a part's first file comes from. It may guide how the file is stored."""

    bytes: int
    alone: bool
    """Whether it is the only input of its split."""
    one_batch: bool
    """Whether `first` is known to hold all its samples."""
    places: ByteRanges
    """It grows as the source reads."""
    first: Encoded


class Output(ABC, Generic[S]):
    suffix: ClassVar[str] = ""
    """The ending of its files."""
    overhead: int = 0
    """The bytes of a file besides its samples."""

    def __init__(self, dataset: Dataset, schema: pa.Schema) -> None:
        """Check that the settings fit the columns, or raise `BuildError`."""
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
    def create(self, path: Path, origin: Origin | None = None) -> ChunkFile:
        """Start one file of a part. Write it through a `Sink`."""

    def create_shard(self, path: Path) -> ChunkFile:
        """Start the very file that `merge` gives for its samples. Only with `has_early_shards`."""
        raise NotImplementedError

    def stored_columns(self, chunk: DataFile, names: Sequence[str]) -> Iterator[pa.Table]:
        """Read columns of one file for `embed`. Only with `stores_vectors`, as are the next two."""
        raise NotImplementedError

    def add_columns(self, path: Path, batches: Iterable[pa.RecordBatch]) -> dict[str, FileInfo]:
        """Store what `embed` made for the rows of one file. It comes back `beside` that file."""
        raise NotImplementedError

    def added_column(self, chunk: DataFile, name: str) -> Iterator[pa.Array]:
        """Read back one of those columns."""
        raise NotImplementedError

    def checked_before_merge(self, chunk: DataFile) -> DataFile:
        """What to check for damage before `merge`, which itself checks any other file of the
        chunk as it copies, and raises if that is damaged."""
        return chunk

    @abstractmethod
    def merge(self, recipe: Recipe, chunks: Sequence[DataFile], path: Path) -> FileInfo:
        """Copy the recipe's samples into a new file."""

    @abstractmethod
    def assemble(
        self, folder: Path, name: str, splits: dict[str, list[DataFile]]
    ) -> dict[str, Split]:
        """`link` the shards into `folder`, write the index files, and return the manifest's
        `splits`. A split may have no shards."""

    def shard_names(self, name: str, split: str, shards: Sequence[DataFile]) -> names.ShardNames:
        if self.settings.shard_names == "content":
            return names.by_content([*map(self.checksum, shards)], name, split)
        return names.numbered(len(shards), f"{name}-")

    def checksum(self, shard: DataFile) -> str:
        """A checksum of all that is published under the shard's name."""
        assert shard.sha256 is not None
        return shard.sha256

    def restored_fields(self, folder: Path, manifest: Manifest) -> list[pa.Field]:
        """The columns that another dataset can read from this one's result."""
        return [self.schema.field(name) for name in self.content_columns()]

    @abstractmethod
    def restore(
        self, folder: Path, shard: ShardEntry, schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        """A shard's samples in order and in flat memory, with their keys if it has them.

        It gives at least the columns of `schema`, in types that `recast` turns into those. For the
        report, `shard` is what `merge` returned, with the files beside it under their names.
        """

    def warnings(self, splits: dict[str, Split]) -> list[str]:
        """Lines for the summary, given what `assemble` returned."""
        return []

    @staticmethod
    @abstractmethod
    def count_with_reader(folder: Path, manifest: Manifest, split: str) -> int:
        """Read every sample of a published split with the format's own library."""


def open_output(dataset: Dataset, schema: pa.Schema) -> Output[Any]:
    with about("output"):
        return dataset.output.implementation()(dataset, schema)


def link(stored: DataFile, folder: Path, file: str) -> FileEntry:
    """Put a cached file at `folder/file`, and return its entry for the manifest."""
    assert stored.sha256 is not None
    link_or_copy(stored.location, f"{folder}/{file}")
    return FileEntry(file=file, bytes=stored.bytes, sha256=stored.sha256)


def link_shard(stored: DataFile, folder: Path, file: str) -> ShardEntry:
    sha256 = link(stored, folder, file)["sha256"]
    return ShardEntry(file=file, samples=stored.samples, bytes=stored.bytes, sha256=sha256)
