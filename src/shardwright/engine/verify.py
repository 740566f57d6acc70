"""Checks a published dataset against its manifest."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shardwright.base.words import plural
from shardwright.config.outputs import output_named
from shardwright.result import manifest as manifests
from shardwright.result.last_build import published_files
from shardwright.result.manifest import OUTCOMES, FileEntry, Manifest


class Problem(NamedTuple):
    file: str
    """Relative to the dataset's folder."""
    text: str


def verify(folder: Path, deep: bool, threads: int) -> list[Problem]:
    if (folder / manifests.FILE).exists() and not manifests.is_intact(folder):
        return [Problem(manifests.FILE, "does not match its own checksum")]
    manifest = manifests.read_manifest(folder)
    entries = manifests.shard_entries(manifest) + manifest["files"]
    with ThreadPoolExecutor(threads) as pool:  # hashing releases the GIL
        problems = list(filter(None, pool.map(lambda entry: _check_file(folder, entry), entries)))
    listed = {manifests.FILE, *(entry["file"] for entry in entries)}
    strays = (name for name in published_files(folder) if name not in listed)
    problems += [Problem(name, "is not part of the dataset") for name in strays]
    return problems or [
        *_check_counts(folder, manifest),
        *(_read(folder, manifest) if deep else ()),
    ]


def mark_for_repair(folder: Path, problems: list[Problem]) -> bool:
    """Touch the damaged files. Builds go by size and mtime, so the next one remakes them, and
    with them the cache's copies, which are the same files. False if that is not allowed."""
    try:
        for problem in problems:
            with suppress(FileNotFoundError):
                os.utime(folder / problem.file)
    except OSError:
        return False
    return True


def _check_file(folder: Path, entry: FileEntry) -> Problem | None:
    try:
        with (folder / entry["file"]).open("rb") as file:
            if (size := os.fstat(file.fileno()).st_size) != entry["bytes"]:
                return Problem(entry["file"], f"has {plural(size, 'byte')}, not {entry['bytes']:,}")
            if hashlib.file_digest(file, "sha256").hexdigest() != entry["sha256"]:
                return Problem(entry["file"], "does not match its checksum")
    except FileNotFoundError:
        return Problem(entry["file"], "is missing")
    except OSError as error:
        return Problem(entry["file"], f"cannot be read: {error.strerror}")
    return None


def _check_counts(folder: Path, manifest: Manifest) -> Iterator[Problem]:
    import pyarrow.parquet as pq

    counts = manifest["counts"]
    from_inputs = sum(item["read"] for item in manifest["inputs"])
    if not counts["read"] == from_inputs == sum(counts[outcome] for outcome in OUTCOMES):
        yield Problem(manifests.FILE, f"has counts that do not add up: {json.dumps(counts)}")
    for name, split in manifest["splits"].items():
        if split["samples"] != sum(shard["samples"] for shard in split["shards"]):
            yield Problem(manifests.FILE, f"gives {name} another count than its shards")
    listed: Counter[str] = Counter()
    with (folder / "dropped.parquet").open("rb") as file:
        for batch in pq.ParquetFile(file).iter_batches(columns=["outcome"]):
            listed.update({v["values"]: v["counts"] for v in batch[0].value_counts().to_pylist()})
    for outcome in OUTCOMES[1:]:
        if listed[outcome] != counts[outcome]:
            text = f"lists {plural(listed[outcome], f'{outcome} sample')}, not {counts[outcome]:,}"
            yield Problem("dropped.parquet", text)


def _read(folder: Path, manifest: Manifest) -> Iterator[Problem]:
    output = output_named(manifest["config"]["output"]["format"]).implementation()
    for name, split in manifest["splits"].items():
        try:
            count = output.count_with_reader(folder, manifest, name)
        except ModuleNotFoundError:
            raise
        except Exception as error:  # each reader has its own kinds
            yield Problem(name, f"fails in its reader: {type(error).__name__}: {error}")
            continue
        if count != split["samples"]:
            yield Problem(
                name, f"gives its reader {plural(count, 'sample')}, not {split['samples']:,}"
            )
