"""The `webdataset` output."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardwright.config.base import listed
from shardwright.config.dataset import Dataset
from shardwright.core.byte_ranges import ByteRanges
from shardwright.core.ledger import Ledger
from shardwright.core.open_files import OpenFiles
from shardwright.core.output import Encoded, Origin, Output, PatternSplit, link, link_shard
from shardwright.core.recipes import Recipe
from shardwright.core.samples.columns import KEY, Wanted
from shardwright.core.samples.safe_keys import SHORTENED, safe_keys
from shardwright.formats.webdataset import energon, indexes, restore, ustar
from shardwright.formats.webdataset.catalogue import CATALOGUE
from shardwright.formats.webdataset.chunks import BareChunk, TarChunk, TarShard
from shardwright.formats.webdataset.encodings import PICKLES
from shardwright.formats.webdataset.members import resolve_members
from shardwright.formats.webdataset.merge import merge_tar
from shardwright.formats.webdataset.sample_files import SampleFiles
from shardwright.formats.webdataset.settings import Webdataset
from shardwright.formats.webdataset.tar import DALI, ENERGON
from shardwright.formats.webdataset.trainers import NEMO_TEXT_READS
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.storage.result.manifest import Manifest, ShardEntry, Split

LARGE_INPUT = 32 << 20
"""A smaller input's part costs next to nothing to copy, so it refers to no byte ranges."""


class TarSplit(PatternSplit):
    members: list[str]


class WebdatasetOutput(Output[Webdataset]):
    suffix = ".tar"
    overhead = len(ustar.TRAILER)

    def __init__(self, dataset: Dataset, schema: pa.Schema) -> None:
        super().__init__(dataset, schema)
        self.members = resolve_members(self.settings.members, schema, self.settings.optional or ())
        self._key_room = ustar.NAME_BYTES - max(member.longest_ending for member in self.members)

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
        if all(member.optional or member.is_series for member in self.members):
            filled = np.any([member.holds_something(batch) for member in self.members], axis=0)
            batch = ledger.drop(batch, ~filled, "rejected", "no member has a value")
        keys = np.array(safe_keys(batch[KEY], self._key_room), np.bytes_)
        files = SampleFiles.interleave(
            [member.files(batch, keys, ledger) for member in self.members]
        )
        lengths = np.bincount(files.rows, ustar.stored_lengths(files.sizes), len(batch))
        keys_intact = SHORTENED not in keys.tobytes()
        return Encoded(batch, lengths.astype(np.int64), files, keys_intact)

    def create(self, path: Path, origin: Origin | None = None) -> TarChunk | BareChunk:
        if origin is None or not self._falls_short(origin):
            return TarChunk(path)
        return BareChunk(path, origin.places if origin.bytes >= LARGE_INPUT else ByteRanges())

    def create_shard(self, path: Path) -> TarShard:
        return TarShard(path)

    def _falls_short(self, origin: Origin) -> bool:
        """Whether it will likely fill no shard, and be merged. A wrong guess costs a copy."""
        size, lengths = origin.bytes, origin.first.lengths
        if size < LARGE_INPUT:
            fills = not origin.one_batch or self.bounds.reached(len(lengths), lengths.sum())
            return not (fills or origin.alone)
        if not origin.places:  # rows of text grow severalfold in a tar
            size = int(size * max(1, lengths.sum() / origin.first.batch.nbytes))
        return not self.bounds.reached(size // lengths.mean(), size)

    def checked_before_merge(self, chunk: DataFile) -> DataFile:
        return chunk.beside[CATALOGUE]

    def merge(self, recipe: Recipe, chunks: Sequence[DataFile], path: Path) -> FileInfo:
        return merge_tar(recipe, chunks, path, self._open_files)

    @cached_property
    def _open_files(self) -> OpenFiles:
        return OpenFiles()

    def assemble(
        self, folder: Path, name: str, splits: dict[str, list[DataFile]]
    ) -> dict[str, Split]:
        written: dict[str, Split] = {
            split: self._write_split(folder, name, split, splits[split]) for split in splits
        }
        energon.write_meta(folder, written, [member.extension for member in self.members])
        return written

    def _write_split(self, folder: Path, name: str, split: str, shards: list[DataFile]) -> TarSplit:
        (folder / split).mkdir()
        members, entries = [member.extension for member in self.members], []
        names = self.shard_names(name, split, shards)
        for shard, stem in zip(shards, names.stems, strict=True):
            entries.append(link_shard(shard, folder, f"{split}/{stem}.tar"))
            link(shard.beside[DALI], folder, f"{split}/{stem}.idx")
            link(shard.beside[ENERGON], folder, f"{split}/{stem}.tar.idx")
        if shards:
            indexes.write_split_indexes(folder / split, name, entries)
        if shards and NEMO_TEXT_READS in members:
            indexes.write_batch_index(folder / split, f"{names.pattern}.tar", entries)
        return TarSplit(
            samples=sum(shard.samples for shard in shards),
            pattern=f"{split}/{names.pattern}.tar" if shards else None,
            members=members,
            shards=entries,
        )

    def restored_fields(self, folder: Path, manifest: Manifest) -> list[pa.Field]:
        held = {field.name: field for m in restore.readable(self.members) for field in m.fields}
        order = dict.fromkeys([*self.schema.names, *held])
        return [held[name] for name in order if name in held and name != KEY]

    def restore(
        self, folder: Path, shard: ShardEntry, schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        return restore.restore(folder / shard["file"], restore.readable(self.members), schema)

    def warnings(self, splits: dict[str, Split]) -> list[str]:
        if "train" not in splits:
            return []
        sizes = {shard["samples"] for shard in splits["train"]["shards"]}
        if len(sizes) < 2 or not any(member.encoding in PICKLES for member in self.members):
            return []
        return [
            f"The shards of `train` hold {min(sizes):,} to {max(sizes):,} samples. The index files "
            "give the true total, but NeMo wants equal shards: set `samples_per_shard` alone, "
            "with `remainder: hold`."
        ]

    @staticmethod
    def count_with_reader(folder: Path, manifest: Manifest, split: str) -> int:
        from webdataset import tariterators

        count = 0
        for shard in manifest["splits"][split]["shards"]:
            # Opened here: the library would take braces or `pipe:` in a path for syntax.
            with (folder / shard["file"]).open("rb") as file:
                files = tariterators.tar_file_expander([{"url": shard["file"], "stream": file}])
                count += sum(1 for _ in tariterators.group_by_keys(files))
        return count
