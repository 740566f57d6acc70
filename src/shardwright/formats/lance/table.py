"""Makes a Lance table out of finished files, by linking them and writing only metadata."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NotRequired, cast

import lance
import pyarrow as pa
from lance import fragment

from shardwright.config.output import VECTOR
from shardwright.core.output import link, link_shard
from shardwright.formats.lance.datafiles import FILE_VERSION
from shardwright.formats.lance.schema import VECTORS
from shardwright.storage.cache.data_file import DataFile
from shardwright.storage.result.manifest import FileEntry, ShardEntry

INDEX_FROM_ROWS = 50_000
"""Below this, comparing a query with every vector is about as quick as asking an index."""
INDEX_TYPE = "IVF_FLAT"
"""Quantised kinds are smaller, but misrank close neighbours unless each reader asks to refine."""


class Fragment(ShardEntry):
    vectors: NotRequired[FileEntry]


def write_table(
    folder: Path, split: str, schema: pa.Schema, shards: Sequence[DataFile]
) -> tuple[lance.LanceDataset, list[Fragment]]:
    """Returns the table, with one fragment a shard, and the shards' entries for the manifest."""
    name = f"{split}.lance"
    path = folder.absolute() / name
    draft = lance.write_dataset(schema.empty_table(), path, data_storage_version=FILE_VERSION)
    (path / "data").mkdir(exist_ok=True)
    entries = [_link(shard, folder, f"{name}/data") for shard in shards]
    if not shards:
        return draft, entries

    fragments = []
    for number, (shard, entry) in enumerate(zip(shards, entries, strict=True)):
        linked: list[FileEntry] = [entry, entry["vectors"]] if "vectors" in entry else [entry]
        files = [fragment.DataFile.create(draft, Path(file["file"]).name) for file in linked]
        fragments.append(fragment.FragmentMetadata(number, files, shard.samples))
    for history in ("_versions", "_transactions"):  # the draft was only there to number the fields
        shutil.rmtree(path / history, ignore_errors=True)
    table = lance.LanceDataset.commit(path, lance.LanceOperation.Overwrite(schema, fragments))
    table.validate()  # a commit takes row counts on trust
    return table, entries


def _link(shard: DataFile, folder: Path, data: str) -> Fragment:
    """Link a shard's files, named by their content so that what a reader has cached stays true."""
    stem = f"{data}/{shard.sha256:.24}"
    entry = cast(Fragment, link_shard(shard, folder, f"{stem}.lance"))
    if vectors := shard.beside.get(VECTORS):
        entry["vectors"] = link(vectors, folder, f"{stem}-{vectors.sha256:.16}.lance")
    return entry


def add_index(table: lance.LanceDataset) -> dict[str, Any] | None:
    """Index the image vectors if there are enough, and describe the index for the manifest."""
    rows = table.count_rows()
    if rows < INDEX_FROM_ROWS:
        return None
    partitions = max(1, round(rows**0.5 / 4))
    table.create_index(VECTOR, INDEX_TYPE, metric="cosine", num_partitions=partitions)
    return {"column": VECTOR, "type": INDEX_TYPE, "metric": "cosine", "partitions": partitions}
