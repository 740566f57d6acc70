"""Names of the cache entries that are known before any input is opened."""

from collections.abc import Sequence
from pathlib import Path

from shardwright.base.files import digest
from shardwright.cache.entries import entry_name
from shardwright.config import Dataset
from shardwright.inputs import File, Input, Listing


def survey_entries(dataset: Dataset, inputs: Sequence[Input]) -> list[str]:
    source = dataset.source
    reader = digest(
        source.version, source.shaping(*source.outside_parts), source.library_versions()
    )
    return [entry_name("surveys", item.name, item.identity, reader) for item in inputs]


def download_entry(file: File) -> str:
    """A remote file's `path` lies in its entry."""
    return "/".join(Path(file.path).parts[-3:-1])


def remote_files(listing: Listing) -> list[File]:
    return [file for item in (*listing.inputs, *listing.tables) for file in item.files if file.url]
