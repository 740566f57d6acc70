"""Caches what each input holds, from which the schema is unified and the table is matched."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from shardwright.config.dataset import Dataset
from shardwright.core.parts.writer import read_arrow, write_arrow
from shardwright.core.source import Source
from shardwright.storage.cache.entries import Cache, Meta
from shardwright.storage.inputs.bad_files import reading
from shardwright.storage.inputs.input import Input

MEMBERS = "members.arrow"


def cache_input_schema(
    cache: Cache, entry: str, item: Input, source: Source[Any], dataset: Dataset
) -> None:
    """Read the input for its schema, and keep that as `entry`."""
    with cache.create(entry) as draft, reading(item, dataset, draft):
        inferred = source.infer_schema(item)
        draft.meta["types"] = inferred.types
        if dataset.table or dataset.source.templates:
            paths = pa.array(inferred.members or [], pa.string())
            write_arrow(draft.folder / MEMBERS, pa.table({"path": paths}))


def read_members(folder: Path, meta: Meta) -> pa.Array:
    if "bad" in meta:
        return pa.array([], pa.string())
    return read_arrow(folder / MEMBERS)["path"].combine_chunks()
