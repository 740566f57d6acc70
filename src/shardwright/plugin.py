"""All that a plugin needs to add a source, step or output. See docs/plugins.md.

The names for settings are quick to import, as Snakemake imports a plugin's settings. The others
need Arrow, and are imported when they are first asked for.
"""

import importlib
from typing import TYPE_CHECKING, Any

from shardwright.config.base import Count, Local, Name, Names, Settings, Size, mistake
from shardwright.config.dataset import Dataset
from shardwright.config.output import OutputSettings
from shardwright.config.source import FileSource
from shardwright.config.step import StepSettings
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.storage.inputs.input import File, Input
from shardwright.storage.result.manifest import FileEntry, Manifest, ShardEntry, Split
from shardwright.util.errors import BadFile, BuildError

if TYPE_CHECKING:
    from shardwright.core.context import Context
    from shardwright.core.ledger import Ledger
    from shardwright.core.output import ChunkFile, Encoded, Origin, Output, link, link_shard
    from shardwright.core.recipes import Recipe
    from shardwright.core.samples.columns import (
        BATCH_BYTES,
        KEY,
        POSITION,
        Wanted,
        field_of,
        make_batch,
        replace_column,
        row_key,
    )
    from shardwright.core.sink import Sink
    from shardwright.core.source import InputSchema, Source
    from shardwright.core.step import Step
    from shardwright.core.text_stream import TextStream

__all__ = [
    "BATCH_BYTES",
    "KEY",
    "POSITION",
    "BadFile",
    "BuildError",
    "ChunkFile",
    "Context",
    "Count",
    "DataFile",
    "Dataset",
    "Encoded",
    "File",
    "FileEntry",
    "FileInfo",
    "FileSource",
    "Input",
    "InputSchema",
    "Ledger",
    "Local",
    "Manifest",
    "Name",
    "Names",
    "Origin",
    "Output",
    "OutputSettings",
    "Recipe",
    "Settings",
    "ShardEntry",
    "Sink",
    "Size",
    "Source",
    "Split",
    "Step",
    "StepSettings",
    "TextStream",
    "Wanted",
    "field_of",
    "link",
    "link_shard",
    "make_batch",
    "mistake",
    "replace_column",
    "row_key",
]  # fmt: skip

_NEED_ARROW = (
    "source", "step", "output", "context", "ledger", "recipes", "samples.columns", "sink",
    "text_stream",
)  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in _NEED_ARROW:
            names = vars(importlib.import_module(f"shardwright.core.{module}"))
            if name in names:
                return names[name]
    raise AttributeError(f"module 'shardwright.plugin' has no attribute '{name}'")
