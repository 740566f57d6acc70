"""Reads and writes `manifest.json`. Standard library only."""

import hashlib
import json
import os
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from shardwright.util.errors import BuildError
from shardwright.util.files import files_below, read_json_object, sha256_file

FORMAT_VERSION = 1
FILE, REPORT = "manifest.json", "report.html"
OUTCOMES = ("written", "filtered", "rejected", "duplicate", "held_back")

Group = str | int | bool | None
"""A value of the column that `output.group_by` names."""


class FileEntry(TypedDict):
    file: str
    """Relative to the dataset's folder."""
    bytes: int
    sha256: str
    sealed: NotRequired[bool]
    """False where the manifest's own checksum, and so the version, leaves this entry out."""


class ShardEntry(FileEntry):
    """A shard. An output may add a `FileEntry` for each further file with its samples."""

    samples: int
    keys: NotRequired[str]
    """A digest of its samples' keys, if `keys.parquet` holds them."""
    group: NotRequired[Group]


class Split(TypedDict):
    """One split's shards. An output may add keys of its own."""

    samples: int
    shards: list[ShardEntry]
    tokens: NotRequired[int]
    """How many ids its samples have, if they have any."""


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


class Ingredient(TypedDict):
    name: str
    """Without the folder, which differs from one machine to the next."""
    sha256: str


class Provenance(TypedDict):
    tables: list[Ingredient]
    files: list[Ingredient]
    """Step code, the modules that it starts with, and other files that settings name."""
    datasets: dict[str, str]
    """The version of each one that was read."""


class Cut(TypedDict):
    among: int
    """The samples of `train` that `decontaminate` and `dedup` left."""
    kept: int
    cut: float | None
    """The lowest score among those kept."""


class Curation(TypedDict):
    left_out: int
    """By `decontaminate`, `dedup` and `top` together."""
    top: NotRequired[Cut]


class Share(TypedDict):
    """What one dataset of a mix gave to `train`."""

    weight: float
    samples: int
    repeats: float
    """How often its own `train` was used, on average."""
    tokens: NotRequired[int]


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
    made_from: Provenance
    """Not in release 0.1."""
    counts: dict[str, int]
    curation: NotRequired[Curation]
    """Only where scores, vectors or a test set chose the samples."""
    mix: NotRequired[dict[str, Share]]
    reasons: list[Reason]
    warnings: list[str]
    splits: dict[str, Split]
    files: list[FileEntry]
    """All but the data files and the manifest. `seal` fills this in, and `sha256`."""
    sha256: str


def find_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or None if it is missing or damaged."""
    return _ours(read_json_object(folder / FILE))


def read_manifest(folder: Path) -> Manifest:
    return _readable(find_manifest(folder), str(folder))


def parse_manifest(content: bytes | None, folder: str) -> Manifest:
    return _readable(_parsed(content), folder)


def _parsed(content: bytes | None) -> Manifest | None:
    try:
        return _ours(json.loads(content or b""))
    except ValueError:
        return None


def _ours(value: Any) -> Manifest | None:
    ours = isinstance(value, dict) and {"format_version", "counts", "splits"} <= value.keys()
    return cast(Manifest, value) if ours else None


def _readable(manifest: Manifest | None, folder: str) -> Manifest:
    if manifest is None:
        raise BuildError(
            f"{folder}/{FILE} is missing or damaged. Give a dataset's folder, such as "
            "results/<name>; if this is one, building again repairs it."
        )
    if manifest["format_version"] != FORMAT_VERSION:
        raise BuildError(
            f"{folder}/{FILE} has format version {manifest['format_version']}, and this "
            f"Shardwright reads version {FORMAT_VERSION}. Upgrade Shardwright."
        )
    return manifest


def version_of(manifest: Manifest) -> str:
    return manifest["sha256"][:12]


def is_intact(manifest: Manifest) -> bool:
    """Whether the manifest agrees with its own checksum."""
    return manifest.get("sha256") == _checksum(manifest)


def is_as_written(content: bytes) -> bool:
    """Whether these bytes are a manifest that agrees with its own checksum."""
    manifest = _parsed(content)
    return manifest is not None and content == _text(manifest | {"sha256": _checksum(manifest)})


def seal(folder: Path, manifest: Manifest, varying: Sequence[str]) -> None:
    """Add the checksums of every file that is not a shard, and last of the manifest itself.

    That leaves out the files whose names match `varying`, so that equal data has one version.
    """
    known = {entry["file"] for entry in shard_entries(manifest)}
    manifest["files"] = [
        _entry(folder, name, sealed=not any(fnmatch(name, pattern) for pattern in varying))
        for name in files_below(folder)
        if name not in known
    ]
    manifest["sha256"] = _checksum(manifest)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write the manifest, and add the report to its files.

    The report shows the version, so it is written after the seal.
    """
    files = [*manifest["files"], _entry(folder, REPORT, sealed=False)]
    files.sort(key=lambda entry: entry["file"])
    (folder / FILE).write_bytes(_text(manifest | {"files": files}))


def _entry(folder: Path, name: str, sealed: bool) -> FileEntry:
    path = f"{folder}/{name}"
    entry = FileEntry(file=name, bytes=os.path.getsize(path), sha256=sha256_file(path))
    return entry if sealed else entry | {"sealed": False}


def _checksum(manifest: Manifest) -> str:
    rest = {key: value for key, value in manifest.items() if key != "sha256"}
    rest["files"] = [entry for entry in manifest.get("files", ()) if entry.get("sealed", True)]
    return hashlib.sha256(json.dumps(rest).encode()).hexdigest()


def _text(manifest: Manifest) -> bytes:
    return json.dumps(manifest, indent=1).encode() + b"\n"


def check_sound(folder: Path, entry: FileEntry) -> None:
    """Fail if a file differs from its checksum, before a copy spreads the corruption."""
    path = folder / entry["file"]
    if sha256_file(path) != entry["sha256"]:
        os.utime(path)  # tells the next build to repair it
        raise BuildError(f"{path} is damaged. Run the same command again to make it anew.")


def groups_of(shards: Sequence[ShardEntry]) -> dict[Group, int]:
    """Count the samples of each group, in the order of the shards."""
    samples: dict[Group, int] = {}
    for shard in shards:
        if "group" in shard:
            samples[shard["group"]] = samples.get(shard["group"], 0) + shard["samples"]
    return samples


def shard_entries(manifest: Manifest) -> list[FileEntry]:
    """Every data file: the shards, and then the further files that their entries name."""
    shards = [shard for split in manifest["splits"].values() for shard in split["shards"]]
    return [*shards, *(entry for shard in shards for entry in files_of(shard)[1:])]


def all_entries(manifest: Manifest) -> list[FileEntry]:
    """Every file but the manifest itself."""
    return [*shard_entries(manifest), *manifest["files"]]


def main_split(manifest: Manifest) -> str:
    """`train`, or else the first that has samples."""
    filled = [name for name, split in manifest["splits"].items() if split["samples"]]
    return "train" if "train" in filled else filled[0]


def files_of(shard: ShardEntry) -> list[FileEntry]:
    """A shard's own entry, and then those of its further files."""
    further = (value for value in shard.values() if isinstance(value, dict))
    return [shard, *(cast(FileEntry, entry) for entry in further)]
