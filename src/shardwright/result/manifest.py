"""Reads and writes `manifest.json`. Standard library only."""

import hashlib
import json
from pathlib import Path
from typing import Any

from shardwright.base.errors import BuildError
from shardwright.base.files import read_json_object, sha256_file, stamps

FORMAT_VERSION = 1
FILE = "manifest.json"
OUTCOMES = ("written", "filtered", "rejected", "duplicate", "held_back")

Manifest = dict[str, Any]


def find_manifest(folder: Path) -> Manifest | None:
    manifest = read_json_object(folder / FILE)
    ours = manifest is not None and {"format_version", "counts", "splits"} <= manifest.keys()
    return manifest if ours else None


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
    files = [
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


def shard_entries(manifest: Manifest) -> list[dict[str, Any]]:
    """Every data file, a shard's vector file included."""
    shards = [shard for split in manifest["splits"].values() for shard in split["shards"]]
    return shards + [shard["vectors"] for shard in shards if "vectors" in shard]
