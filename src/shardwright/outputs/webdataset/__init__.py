"""The `webdataset` output."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from shardwright.base.files import link_or_copy
from shardwright.base.pagecache import write_behind
from shardwright.cache.data_file import DataFile
from shardwright.cache.loans import Places
from shardwright.config import Dataset
from shardwright.config.base import listed
from shardwright.config.outputs.webdataset import Webdataset
from shardwright.outputs.base import ChunkFile, Encoded, Merged, Output, Shard
from shardwright.outputs.webdataset import chunks as chunk_files
from shardwright.outputs.webdataset import indexes, ustar
from shardwright.outputs.webdataset.encodings import PICKLES
from shardwright.outputs.webdataset.keys import safe_key
from shardwright.outputs.webdataset.members import resolve_members
from shardwright.outputs.webdataset.sealing import Seal
from shardwright.plan.recipes import Recipe
from shardwright.records.columns import KEY, Wanted
from shardwright.records.ledger import Ledger

WRITE_BYTES, FLUSH_BYTES = 1 << 20, 128 << 20


class WebdatasetOutput(Output[Webdataset]):
    suffix = ".tar"
    overhead = len(ustar.TRAILER)

    def __init__(self, dataset: Dataset, schema: pa.Schema) -> None:
        super().__init__(dataset, schema)
        self.members = resolve_members(self.settings.members, schema)
        self._endings = [f".{member.extension}".encode() for member in self.members]
        self._key_room = ustar.NAME_BYTES - max(map(len, self._endings))

    @staticmethod
    def needs(settings: Webdataset) -> Wanted:
        if settings.members is None or "*" in settings.members.values():
            return None
        return {name for names in settings.members.values() for name in listed(names)}

    def content_columns(self) -> list[str]:
        stored = {field.name for member in self.members for field in member.fields}
        return [name for name in super().content_columns() if name in stored]

    def encode(self, batch: pa.RecordBatch, ledger: Ledger) -> Encoded:
        for member in self.members:
            batch = member.screen(batch, ledger)
        keys = [safe_key(key, self._key_room) for key in batch[KEY].cast(pa.binary()).to_pylist()]
        samples: list[list[ustar.Bytes]] = [[] for _ in keys]
        for member, ending in zip(self.members, self._endings, strict=True):
            for sample, key, data in zip(samples, keys, member.encode(batch, ledger), strict=True):
                size = sum(map(len, data))
                sample += ustar.header(key + ending, size), *data, ustar.PADDING[size % ustar.BLOCK]
        lengths = np.array([sum(map(len, sample)) for sample in samples], np.int64)
        return Encoded(batch, lengths, samples)

    def create(self, path: Path) -> ChunkFile:
        return chunk_files.WholeChunk(path)

    def create_borrowing(self, path: Path, places: Places) -> ChunkFile:
        return chunk_files.BorrowingChunk(path, places)

    def seal(self, path: Path) -> str:
        seal = Seal()
        with path.open("rb") as file:
            for block in chunk_files.blocks(file, path.stat().st_size):
                seal.update(block)
        return seal.finish(path)

    def merge(self, recipe: Recipe, chunks: Sequence[DataFile], path: Path) -> Merged:
        """Bytes are sealed on their way through, so that the shard is never read back."""
        tar, seal, reader = ustar.TarFile(path), Seal(), chunk_files.ChunkReader()
        pending: list[ustar.Bytes] = []
        size = written = flushed = 0
        for chunk, offset, length in recipe[["chunk", "offset", "length"]].tolist():
            for piece in reader.read(chunks[chunk], offset, length):
                seal.update(piece)
                pending.append(piece)
                if (size := size + len(piece)) - written >= WRITE_BYTES:
                    tar.append(pending)
                    pending, written = [], size
                    if written - flushed >= FLUSH_BYTES:
                        write_behind(path)
                        flushed = written
        tar.append(pending)
        tar.close()
        seal.update(ustar.TRAILER)
        return Merged(seal.finish(path))

    def assemble(self, folder: Path, name: str, splits: dict[str, list[Shard]]) -> dict[str, Any]:
        batches = any(member.extension == "pkl" for member in self.members)
        described = {}
        for split, shards in splits.items():
            (folder / split).mkdir()
            entries = []
            for number, shard in enumerate(shards):
                stem = f"{split}/{name}-{number:06d}"
                entries.append(shard.stored.link(folder, f"{stem}.tar"))
                link_or_copy(shard.stored.path.with_suffix(".idx"), folder / f"{stem}.idx")
            if shards:
                indexes.write_split_indexes(folder / split, name, entries, batches)
            described[split] = {
                "samples": sum(entry["samples"] for entry in entries),
                "pattern": f"{split}/{name}-{{000000..{len(shards) - 1:06d}}}.tar"
                if shards
                else None,
                "members": [member.extension for member in self.members],
                "shards": entries,
            }
        return described

    def warnings(self, splits: dict[str, Any]) -> list[str]:
        sizes = {shard["samples"] for shard in splits.get("train", {}).get("shards", ())}
        if len(sizes) < 2 or not any(member.encoding in PICKLES for member in self.members):
            return []
        return [
            f"The shards of `train` hold {min(sizes):,} to {max(sizes):,} samples. The index files "
            "give the true total, but NeMo wants equal shards: set `samples_per_shard` alone, "
            "with `remainder: hold`."
        ]

    @staticmethod
    def read(folder: Path, manifest: dict[str, Any], split: str) -> Iterator[dict[str, Any]]:
        for shard in manifest["splits"][split]["shards"]:
            with (folder / shard["file"]).open("rb") as file:
                for key, members in ustar.by_key(ustar.walk(folder / shard["file"])):
                    yield {KEY: key} | {
                        name[len(key) + 1 :]: os.pread(file.fileno(), size, offset)
                        for name, offset, size in members
                    }

    @staticmethod
    def count_with_reader(folder: Path, manifest: dict[str, Any], split: str) -> int:
        from webdataset import tariterators

        count = 0
        for shard in manifest["splits"][split]["shards"]:
            # Opened here: the library would take braces or `pipe:` in a path for syntax.
            with (folder / shard["file"]).open("rb") as file:
                files = tariterators.tar_file_expander([{"url": shard["file"], "stream": file}])
                count += sum(1 for _ in tariterators.group_by_keys(files))
        return count
