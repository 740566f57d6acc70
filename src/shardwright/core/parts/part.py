"""A build's parts, as the stages after conversion see them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, TypedDict, cast, get_args

import numpy as np
import pyarrow as pa
from deflate import crc32
from numpy.typing import NDArray

from shardwright.core.parts.damage import Inspector
from shardwright.core.recipes import Recipe, in_pieces
from shardwright.core.sink import info_of
from shardwright.storage.build import Build
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.storage.cache.entries import entry_name
from shardwright.storage.inputs.cached import vectors_entry
from shardwright.storage.stage_files import PARTS, SCAN, PartFacts
from shardwright.util.files import digest

TableName = Literal["index", "criteria", "drops", "measures", "examples"]
SMALL_TABLE = 1 << 16
ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)
TABLES: tuple[TableName, ...] = get_args(TableName)


class ChunkFacts(TypedDict):
    data: FileInfo
    samples: int
    full: bool
    """Whether it reached the output's bounds."""


class PartMeta(TypedDict, total=False):
    """What the cache knows of a part. That of a skipped input has only `bad`, the reason."""

    bad: str
    read: int
    chunks: list[ChunkFacts]
    index: FileInfo
    criteria: FileInfo
    """The columns that selections go by: see `index/columns.py`."""
    drops: FileInfo
    measures: FileInfo
    examples: FileInfo
    """These two are for the report: see `core/samples/measures.py` and `core/examples.py`."""
    content: str
    """A digest of what its chunks hold, where that needed no further hashing."""
    values: str
    """A digest of its stored values without their keys, if its rows were hashed."""
    key_range: list[str] | None
    """Its first and last key, if its keys ascend."""
    keys_intact: bool
    """Whether the output can give back its keys."""
    warnings: dict[str, int]


class Additions(TypedDict, total=False):
    """What the cache knows of the columns that `embed` made for a part."""

    beside: list[dict[str, FileInfo]]
    """For each chunk."""
    rejected: list[tuple[int, str]]
    """Rows of the part, each with its reason."""


class ShardMeta(TypedDict):
    """What the cache knows of a merged shard."""

    data: FileInfo
    samples: int


def chunks_of(folder: str | Path, meta: PartMeta, origin: str | None = None) -> list[DataFile]:
    chunks = meta.get("chunks", [])
    return [DataFile.from_info(folder, c["data"], c["samples"], origin) for c in chunks]


def chunk_ids(entry: str, meta: PartMeta) -> list[int]:
    """A 64-bit name for each of a part's chunks.

    It goes by content where that is known: an input that was only touched then causes no merge.
    Otherwise it goes by the entry and its CRCs, as a user's step may not repeat itself exactly.
    """
    chunks = enumerate(meta.get("chunks", []))
    return [int(digest(meta.get("content") or [entry, one], number), 16) for number, one in chunks]


def shard_entry(split: str, encoding: str, ids: NDArray[np.uint64], recipe: Recipe) -> str:
    """Name a shard by the samples that it holds. `ids` are those of the recipe's chunks."""
    content = hashlib.sha256()
    for piece in in_pieces(recipe):
        for values in (ids[piece["chunk"]], piece["row"], piece["count"]):
            content.update(values.tobytes())
    return entry_name("shards", split, encoding, content.hexdigest())


@dataclass(frozen=True)
class Part:
    build: Build
    name: str
    split: str
    path: str
    """The input's."""
    entry: str
    meta: PartMeta
    added_folder: str | None
    added: Additions
    _checked: set[str] = field(default_factory=set)

    @property
    def folder(self) -> str:
        return f"{self.build.cache.root}/{self.entry}"

    @cached_property
    def chunks(self) -> list[DataFile]:
        chunks = chunks_of(self.folder, self.meta, self.path)
        if self.added_folder:
            for number, chunk in enumerate(chunks):
                beside = dict(chunk.beside)
                for name, info in self.added["beside"][number].items():
                    beside[name] = DataFile.from_info(self.added_folder, info, chunk.samples)
                chunks[number] = chunk._replace(beside=beside)
        return chunks

    @property
    def samples(self) -> int:
        return sum(chunk["samples"] for chunk in self.meta.get("chunks", []))

    def files(self) -> list[DataFile]:
        tables = (self.meta[name] for name in TABLES if name in self.meta)
        return [*self.chunks, *(DataFile.from_info(self.folder, info, 0) for info in tables)]

    def table(self, name: TableName, *columns: str) -> pa.Table:
        return pa.Table.from_batches(self.batches(name, *columns))

    def batches(self, name: TableName, *columns: str) -> Iterator[pa.RecordBatch]:
        """Check one of the part's tables, and stream it, by default with all its columns.

        `index` and `criteria` have a row for each stored sample, in batches of the same lengths.
        """
        with self._open(name) as file:
            reader = pa.ipc.open_file(file, options=ONE_THREAD)
            if columns and self.meta[name]["bytes"] >= SMALL_TABLE:  # unpack no others
                wanted = [*map(reader.schema.names.index, columns)]
                options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=wanted)
                reader = pa.ipc.open_file(file, options=options)
            for batch in map(reader.get_batch, range(reader.num_record_batches)):
                yield batch.select(columns) if columns else batch

    def _open(self, name: TableName) -> pa.NativeFile:
        """Open a table, and check it. A small one is read whole, which Arrow opens sooner."""
        info = self.meta[name]
        path = f"{self.folder}/{info['file']}"
        if info["bytes"] < SMALL_TABLE:
            with open(path, "rb", buffering=0) as file:
                content = file.read()
            if crc32(content) == info["crc32"]:
                return pa.BufferReader(content)
        elif name in self._checked or info_of(path, sha256=False)["crc32"] == info["crc32"]:
            self._checked.add(name)
            return pa.OSFile(path)
        others = (file for part in load_parts(self.build) for file in part.files())
        Inspector(self.build, others).discard([Path(path)])


def gather_parts(build: Build) -> list[Part]:
    """Look up every input's entries, once, and note what was found for `load_parts`."""
    records: list[PartFacts] = []
    scan = build.load(SCAN)
    for item, part in zip(build.listing.inputs, scan["parts"], strict=True):
        meta = build.cache.meta(part)
        vectors = vectors_entry(meta, scan["embedding"])
        records.append(
            PartFacts(
                name=item.name,
                split=item.split,
                path=item.path,
                entry=part,
                meta=meta,
                vector_entry=vectors,
                vector_meta=build.cache.meta(vectors) if vectors else {},
            )
        )
    build.save(PARTS, records)
    return _parts(build, records)


def load_parts(build: Build) -> list[Part]:
    return _parts(build, build.load(PARTS))


def _parts(build: Build, records: list[PartFacts]) -> list[Part]:
    root = build.cache.root
    return [
        Part(
            build,
            record["name"],
            record["split"],
            record["path"],
            record["entry"],
            cast(PartMeta, record["meta"]),
            f"{root}/{record['vector_entry']}" if record["vector_entry"] else None,
            cast(Additions, record["vector_meta"]),
        )
        for record in records
    ]


def all_chunks(parts: Sequence[Part]) -> list[DataFile]:
    """The chunks of all parts. Recipes refer to them by their place in this list."""
    return [chunk for part in parts for chunk in part.chunks]
