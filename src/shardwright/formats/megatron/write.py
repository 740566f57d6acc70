"""The `megatron` output. Documents are not packed: Megatron cuts its own windows from them."""

import errno
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.dataset import Dataset
from shardwright.config.step import IDS, LABELS
from shardwright.core.ledger import Ledger
from shardwright.core.open_files import OpenFiles, RangeReader
from shardwright.core.output import Encoded, Origin, Output, PatternSplit, link, link_shard
from shardwright.core.recipes import Recipe, expand, groups
from shardwright.core.samples import columns
from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.nested import lists_of
from shardwright.core.sink import Sink
from shardwright.formats.megatron.index import map_index, write_index
from shardwright.formats.megatron.settings import Megatron
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.storage.result.manifest import FileEntry, Manifest, ShardEntry, Split
from shardwright.util.errors import BuildError
from shardwright.util.files import digest
from shardwright.util.words import plural

INDEX = "index"
LARGEST_ID = 2**31 - 1
DOCUMENTS_AT_ONCE = 256
LONG_SEQUENCE = 32_768
"""In tokens. A shorter file may not hold a single training sample."""


class Pair(ShardEntry):
    index: FileEntry
    tokens: int


class TokenSplit(PatternSplit):
    dtype: str


class PairFile:
    def __init__(self, path: Path, dtype: np.dtype[Any]) -> None:
        self._path, self._dtype = path, dtype
        self.sink = Sink(path)
        self.lengths: list[NDArray[Any]] = []
        """Of the documents in `sink`, in tokens."""

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        self.sink.write(encoded.payload[start:stop].flatten().to_numpy().data)
        self.lengths.append(encoded.lengths[start:stop] // self._dtype.itemsize)

    def close(self) -> FileInfo:
        path, lengths = self._path.with_suffix(".idx"), np.concatenate(self.lengths)
        return self.sink.finish(**{INDEX: write_index(path, self._dtype, lengths)})


class MegatronOutput(Output[Megatron]):
    suffix = ".bin"

    def __init__(self, dataset: Dataset, schema: pa.Schema) -> None:
        super().__init__(dataset, schema)
        hint = "Add the step `tokenize: {documents: true}`, or name the ids in `column`."
        name = self.settings.column
        if name == IDS and name not in schema.names:
            raise BuildError(f"there is no column '{name}'. {hint}")
        field = columns.field_of(schema, name)
        if not columns.is_list(field.type) or not pa.types.is_integer(field.type.value_type):
            raise BuildError(f"'{name}' is {columns.describe(field)}, not a list of ids. {hint}")
        self._dtype = np.dtype("<u2" if field.type.value_type == pa.uint16() else "<i4")

    @staticmethod
    def needs(settings: Megatron) -> Wanted:
        return {settings.column}

    def content_columns(self) -> list[str]:
        return [self.settings.column]

    def encode(self, batch: pa.RecordBatch, ledger: Ledger) -> Encoded:
        name = self.settings.column
        batch = ledger.reject_nulls(batch, name)
        # Megatron cannot map an empty file, which a shard of such rows would be.
        empty = batch[name].value_lengths().to_numpy() == 0
        batch = ledger.drop(batch, empty, "rejected", f"no ids in column '{name}'")
        reason = f"bad id: one in '{name}' is null, negative or above {LARGEST_ID:,}"
        batch = ledger.drop(batch, _has_bad_id(batch[name]), "rejected", reason)
        lengths = batch[name].value_lengths().to_numpy().astype(np.int64)
        ids = lists_of(lengths, batch[name].flatten().cast(pa.from_numpy_dtype(self._dtype)))
        return Encoded(batch, lengths * self._dtype.itemsize, ids, keys_intact=False)

    def create(self, path: Path, origin: Origin | None = None) -> PairFile:
        return PairFile(path, self._dtype)

    def merge(self, recipe: Recipe, chunks: Sequence[DataFile], path: Path) -> FileInfo:
        chunk, row = expand(recipe)
        lengths, offsets = np.empty(len(row), np.int32), np.empty(len(row), np.int64)
        for number, places in groups(chunk):
            index = map_index(self._open_files[chunks[number].beside[INDEX].location].fileno())
            lengths[places] = index.lengths[row[places]]
            offsets[places] = index.offsets[row[places]]
        file = self.create(path)
        file.lengths.append(lengths)
        starts = offsets[np.cumsum(recipe["count"]) - recipe["count"]]
        runs = zip(
            recipe["chunk"].tolist(), starts.tolist(), recipe["length"].tolist(), strict=True
        )
        reader = RangeReader()
        for number, start, size in runs:
            source, copied = chunks[number].location, 0
            for piece in reader.pieces(self._open_files[source], start, size):
                file.sink.write(piece)
                copied += len(piece)
            if copied < size:
                raise OSError(errno.EIO, "A cached file was cut short during the build", source)
        return file.close()

    @cached_property
    def _open_files(self) -> OpenFiles:
        return OpenFiles()

    def checksum(self, shard: DataFile) -> str:
        """Of both files, as the same ids may be divided into other documents."""
        return digest(shard.sha256, shard.beside[INDEX].sha256)

    def assemble(
        self, folder: Path, name: str, splits: dict[str, list[DataFile]]
    ) -> dict[str, Split]:
        return {split: self._write_split(folder, name, split, splits[split]) for split in splits}

    def _write_split(
        self, folder: Path, name: str, split: str, shards: list[DataFile]
    ) -> TokenSplit:
        (folder / split).mkdir()
        names = self.shard_names(name, split, shards)
        entries = [
            Pair(
                **link_shard(shard, folder, f"{split}/{stem}.bin"),
                index=link(shard.beside[INDEX], folder, f"{split}/{stem}.idx"),
                tokens=shard.bytes // self._dtype.itemsize,
            )
            for shard, stem in zip(shards, names.stems, strict=True)
        ]
        return TokenSplit(
            samples=sum(shard.samples for shard in shards),
            tokens=sum(entry["tokens"] for entry in entries),
            dtype=self._dtype.name,
            pattern=f"{split}/{names.pattern}.bin" if shards else None,
            shards=[*entries],
        )

    def restore(
        self, folder: Path, shard: ShardEntry, schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        documents = _documents(folder, cast(Pair, shard))
        while some := list(islice(documents, DOCUMENTS_AT_ONCE)):
            ids = lists_of(list(map(len, some)), pa.array(np.concatenate(some)))
            yield pa.record_batch({self.settings.column: ids})

    def warnings(self, splits: dict[str, Split]) -> list[str]:
        lost = f"'{LABELS}' is not stored, so Megatron trains on every id. Parquet would keep it."
        return ([lost] if LABELS in self.schema.names else []) + self._short_files(splits)

    def _short_files(self, splits: dict[str, Split]) -> list[str]:
        blended = (split["shards"] for split in splits.values() if len(split["shards"]) > 1)
        shards = (cast(Pair, shard) for own in blended for shard in own)
        shortest = min(shards, key=lambda shard: shard["tokens"], default=None)
        if shortest is None or shortest["tokens"] > LONG_SEQUENCE:
            return []
        return [
            f"{shortest['file']} has only {plural(shortest['tokens'], 'token')}. Megatron refuses "
            "a blend with a file that is no longer than its sequence length: leave that one out of "
            "`--data-path`, or raise the output's bounds."
        ]

    @staticmethod
    def count_with_reader(folder: Path, manifest: Manifest, split: str) -> int:
        """Count by the format's rules alone: Megatron is too large to ask for."""
        shards = cast(list[Pair], manifest["splits"][split]["shards"])
        return sum(1 for shard in shards for _ in _documents(folder, shard))


def _has_bad_id(documents: pa.Array) -> NDArray[np.bool_]:
    ids, bad = documents.flatten(), np.zeros(len(documents), bool)
    values = ids.to_numpy(zero_copy_only=False)  # a null is NaN
    fits = (values >= 0) & (values <= LARGEST_ID)
    if not fits.all():
        ends = np.cumsum(pc.list_value_length(documents).to_numpy())
        bad[np.searchsorted(ends, np.flatnonzero(~fits), side="right")] = True
    return bad


def _documents(folder: Path, shard: Pair) -> Iterator[NDArray[Any]]:
    with (folder / shard["index"]["file"]).open("rb") as file:
        index = map_index(file.fileno())
    with (folder / shard["file"]).open("rb") as file:
        for length, offset in zip(index.lengths, index.offsets, strict=True):
            if file.tell() != offset:
                raise ValueError(f"{shard['file']} has no document at byte {offset:,}")
            data = file.read(int(length) * index.dtype.itemsize)
            yield np.frombuffer(data, index.dtype, length)
