"""Settings of the output `megatron`."""

import shlex
from collections.abc import Mapping
from typing import Any, Literal

from shardwright.config.base import Count, Name, Size
from shardwright.config.output import OutputSettings, Splits
from shardwright.config.step import IDS
from shardwright.formats.snippets import listing, python_line, scheme_of

MOST_SPELT_OUT = 8
"""The paths of more shards than this are given in braces, for the shell to expand."""
FLAGS = {
    "train": "--train-data-path",
    "validation": "--valid-data-path",
    "test": "--test-data-path",
}


class Megatron(OutputSettings):
    """Token ids in pairs of `.bin` and `.idx` files, for Megatron's `IndexedDataset`."""

    code = "shardwright.formats.megatron.write:MegatronOutput"
    gathers_large = True  # or a tiny input between two large ones would be too short to train on
    can_be_read = False
    ignored_files = ("*/cache/*Dataset_indices/*",)
    format: Literal["megatron"]

    column: Name = IDS
    """The lists of token ids. No other column is stored. A row with an id outside 0 to
    2,147,483,647 is rejected. Ids are `uint16` if the column is, and else `int32`."""
    samples_per_shard: Count | None = None
    """The most documents in one file."""
    bytes_per_shard: Size = 2_000_000_000
    """The largest `.bin`. A larger document gets a file to itself."""

    def limits(self) -> tuple[int | None, int | None]:
        return self.samples_per_shard, self.bytes_per_shard

    @staticmethod
    def loading_lines(folder: str, name: str, splits: Splits) -> dict[str, str]:
        module, files = listing(f"{folder}/{name}", ".bin")
        options = ""
        if scheme_of(folder):
            store = 'indexed.ObjectStorageConfig(path_to_idx_cache="megatron-indexes")'
            options = f", mmap=False, object_storage_config={store}"
        each = f"[indexed.IndexedDataset(file[:-4]{options}) for file in {files}]"
        modules = [module, "torch", "megatron.core.datasets.indexed_dataset as indexed"]
        lines = {"IndexedDataset": python_line(modules, f"torch.utils.data.ConcatDataset({each})")}
        filled = [split for split in FLAGS if split in splits and splits[split]["shards"]]
        if "train" in filled:
            flags = (f"{FLAGS[split]} {_prefixes(folder, splits[split])}" for split in filled)
            lines["Megatron-LM"] = " ".join(flags)
        return lines

    @staticmethod
    def notes(folder: str, name: str, split: Mapping[str, Any]) -> list[str]:
        return [f"--data-path {_prefixes(folder, split)}"]


def _prefixes(folder: str, split: Mapping[str, Any]) -> str:
    """The shards' paths for `--data-path`. Given no weights, Megatron draws on each by its size."""
    if len(split["shards"]) > MOST_SPELT_OUT:
        return f"{shlex.quote(folder)}/{split['pattern'].removesuffix('.bin')}"
    return shlex.join(f"{folder}/{s['file'].removesuffix('.bin')}" for s in split["shards"])
