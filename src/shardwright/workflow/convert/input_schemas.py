"""Caches what each input holds, from which the schema is settled and the table is matched."""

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


def make_survey(
    cache: Cache, entry: str, item: Input, source: Source[Any], dataset: Dataset
) -> None:
    with cache.create(entry) as draft, reading(item, dataset, draft):
        survey = source.survey(item)
        draft.meta["facts"] = survey.facts
        if dataset.table or dataset.source.templates:
            paths = pa.array(survey.members or [], pa.string())
            write_arrow(draft.folder / MEMBERS, pa.table({"path": paths}))


def read_members(folder: Path, meta: Meta) -> pa.Array:
    if "bad" in meta:
        return pa.array([], pa.string())
    return read_arrow(folder / MEMBERS)["path"].combine_chunks()
