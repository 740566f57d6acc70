"""Lets a dry run tell which inputs a stage would work on.

Entries are named by jobs, with libraries that Snakemake itself does without. So a job notes
each input's entry, under a digest of the settings that Snakemake can compute too.
"""

from collections.abc import Mapping
from pathlib import Path

from shardwright.storage.cache.entries import Cache
from shardwright.util.files import read_json_object, write_json


def _file(cache: Cache, stage: str) -> Path:
    return cache.root / f"{stage}-forecast.json"


def note_entries(cache: Cache, stage: str, settings: str, entries: Mapping[str, str]) -> None:
    """Save the entry of each input, by the input's identity."""
    write_json(_file(cache, stage), {settings: entries})


def finished_inputs(cache: Cache, stage: str, settings: str) -> set[str]:
    """The identities of the inputs whose entries are there."""
    entries = (read_json_object(_file(cache, stage)) or {}).get(settings, {})
    return {identity for identity, entry in entries.items() if cache.lookup(entry) is not None}
