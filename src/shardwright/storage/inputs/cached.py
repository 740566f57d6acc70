"""Names of the cache entries that belong to an input, besides its part."""

from collections.abc import Sequence
from pathlib import Path

from shardwright.config.dataset import Dataset
from shardwright.storage.cache.entries import Meta, entry_name
from shardwright.storage.inputs.input import File, Input
from shardwright.storage.inputs.listing import Listing
from shardwright.util.files import digest


def schema_entries(dataset: Dataset, inputs: Sequence[Input]) -> list[str]:
    """The entry that holds each input's schema."""
    source = dataset.source
    reader = digest(
        source.code_version,
        source.cache_key_fields(*source.outside_parts),
        source.library_versions(),
    )
    return [entry_name("schemas", item.name, item.identity, reader) for item in inputs]


def vectors_entry(part: Meta, embedding: str | None) -> str | None:
    """The entry that holds a part's vectors, if it has any.

    It is named by the part's values alone, so an input that is touched or moved is not embedded
    again.
    """
    if embedding is None or not part.get("chunks"):
        return None
    layout = [chunk["samples"] for chunk in part["chunks"]]
    return entry_name("vectors", "vectors", part["values"], layout, embedding)


def download_entry(file: File) -> str:
    """The entry that holds a remote file's copy, which its `path` points into."""
    return "/".join(Path(file.path).parts[-3:-1])


def files_to_download(dataset: Dataset, listing: Listing) -> list[File]:
    items = listing.tables if dataset.source.streams else [*listing.inputs, *listing.tables]
    return [file for item in items for file in item.files if file.url]
