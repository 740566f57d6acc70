"""Reads and writes `manifest.json`. Standard library only."""

import hashlib
import json
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from shardwright.base.errors import BuildError
from shardwright.base.files import read_json_object, sha256_file, stamps

FORMAT_VERSION = 1
FILE = "manifest.json"
OUTCOMES = ("written", "filtered", "rejected", "duplicate", "held_back")


class FileEntry(TypedDict):
    file: str
    """Relative to the dataset's folder."""
    bytes: int
    sha256: str


class ShardEntry(FileEntry):
    """An output may add a `FileEntry` for each further file that holds a part of the samples."""

    samples: int
    keys: NotRequired[str]
    """A digest of its samples' keys, if `keys.parquet` holds them."""


class Split(TypedDict):
    """An output may add keys of its own."""

    samples: int
    shards: list[ShardEntry]


class InputEntry(TypedDict):
    path: str
    split: str
    bytes: int
    read: int
    skipped: NotRequired[str]
    """Why it could not be read."""


class Reason(TypedDict):
    outcome: str
    kind: str
    count: int
    examples: list[dict[str, Any]]
    """Rows of `dropped.parquet`."""


class Manifest(TypedDict):
    format_version: int
    name: str
    config: dict[str, Any]
    models: dict[str, str]
    columns: dict[str, str]
    classes: dict[str, list[str]]
    schema: str
    """The Arrow schema of the samples before they were stored, in base64. Not in release 0.1."""
    inputs: list[InputEntry]
    counts: dict[str, int]
    reasons: list[Reason]
    warnings: list[str]
    splits: dict[str, Split]
    files: list[FileEntry]
    """All but the data files and the manifest. `write_manifest` fills this in, and `sha256`."""
    sha256: str


def find_manifest(folder: Path) -> Manifest | None:
    manifest = read_json_object(folder / FILE)
    ours = manifest is not None and {"format_version", "counts", "splits"} <= manifest.keys()
    return cast(Manifest, manifest) if ours else None


def read_manifest(folder: Path) -> Manifest:
    manifest = find_manifest(folder)
    if manifest is None:
        raise BuildError(
            f"{folder / FILE} is missing or damaged. Give a dataset's folder, such as "
            "results/<name>; if this is one, building again repairs it."
        )
    if manifest["format_version"] != FORMAT_VERSION:
        raise BuildError(
            f"{folder / FILE} has format version {manifest['format_version']}, and this "
            f"Shardwright reads version {FORMAT_VERSION}. Upgrade Shardwright."
        )
    return manifest


def is_intact(folder: Path) -> bool:
    """Whether every byte of the manifest is as it was written."""
    manifest = find_manifest(folder)
    return manifest is not None and (folder / FILE).read_bytes() == _sealed(manifest)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Add the checksums of every file that is not a shard, and last of the manifest itself."""
    known = {entry["file"] for entry in shard_entries(manifest)}
    files: list[FileEntry] = [
        {
            "file": name,
            "bytes": (folder / name).stat().st_size,
            "sha256": sha256_file(folder / name),
        }
        for name in stamps(folder)
        if name not in known
    ]
    (folder / FILE).write_bytes(_sealed(manifest | {"files": files}))


def _sealed(manifest: Manifest) -> bytes:
    rest = {key: value for key, value in manifest.items() if key != "sha256"}
    checksum = hashlib.sha256(json.dumps(rest).encode()).hexdigest()
    return json.dumps(rest | {"sha256": checksum}, indent=1).encode() + b"\n"


def shard_entries(manifest: Manifest) -> list[FileEntry]:
    """Every data file: the shards, and then the further files that their entries name."""
    shards = [shard for split in manifest["splits"].values() for shard in split["shards"]]
    return [*shards, *(entry for shard in shards for entry in files_of(shard)[1:])]


def files_of(shard: ShardEntry) -> list[FileEntry]:
    further = (value for value in shard.values() if isinstance(value, dict))
    return [shard, *(cast(FileEntry, entry) for entry in further)]
