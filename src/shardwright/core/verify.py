"""Checks a published dataset against its manifest."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shardwright.config.components import output_named
from shardwright.storage.result import manifest as manifests
from shardwright.storage.result.ignored import is_ignored, is_rewritten
from shardwright.storage.result.manifest import OUTCOMES, FileEntry, Manifest, files_of
from shardwright.storage.versions.downloads import downloaded, local_folder
from shardwright.storage.versions.history import VERSION
from shardwright.storage.versions.location import Location
from shardwright.util.errors import BuildError
from shardwright.util.remote_calls import is_url
from shardwright.util.words import plural


class Problem(NamedTuple):
    file: str
    """Relative to the dataset's folder."""
    text: str


def verify(place: Location, deep: bool, threads: int) -> list[Problem]:
    """Return what is wrong with a dataset's files and counts. `deep` also reads every sample."""
    content = place.read(manifests.FILE)
    if content is not None and not manifests.is_as_written(content):
        return [Problem(manifests.FILE, "does not match its own checksum")]
    manifest, sizes = manifests.parse_manifest(content, str(place)), place.sizes()
    entries = manifests.all_entries(manifest)
    if not is_version(place):  # which never changes
        entries = [e for e in entries if not is_rewritten(Path(place.address), e, manifest)]
    with ThreadPoolExecutor(threads) as pool:  # hashing releases the GIL
        found = pool.map(lambda entry: _check_file(place, entry, sizes), entries)
        problems = list(filter(None, found))
    listed = {manifests.FILE, *(entry["file"] for entry in entries)}
    strays = (name for name in sizes if name not in listed and not is_ignored(name))
    problems += [Problem(name, "is not part of the dataset") for name in strays]
    if problems:
        return problems
    problems += _check_counts(place, manifest)
    if deep:
        problems += _read(place, manifest)
    return problems


def is_version(place: Location) -> bool:
    return is_url(place.address) or bool(VERSION.fullmatch(Path(place.address).resolve().name))


def mark_for_repair(folder: Path, problems: list[Problem]) -> bool:
    """Touch the damaged files, and return False if that is not allowed.

    Builds go by size and mtime, so the next one remakes them, and with them the cache's copies,
    which are the same files.
    """
    try:
        for problem in problems:
            with suppress(FileNotFoundError):
                os.utime(folder / problem.file)
    except OSError:
        return False
    return True


def _check_file(place: Location, entry: FileEntry, sizes: dict[str, int]) -> Problem | None:
    if (size := sizes.get(entry["file"])) is None:
        return Problem(entry["file"], "is missing")
    if size != entry["bytes"]:
        return Problem(entry["file"], f"has {plural(size, 'byte')}, not {entry['bytes']:,}")
    try:
        if place.sha256(entry["file"]) != entry["sha256"]:
            return Problem(entry["file"], "does not match its checksum")
    except OSError as error:
        return Problem(entry["file"], f"cannot be read: {error.strerror or error}")
    return None


def _check_counts(place: Location, manifest: Manifest) -> Iterator[Problem]:
    import pyarrow.parquet as pq

    counts = manifest["counts"]
    from_inputs = sum(item["read"] for item in manifest["inputs"])
    if not counts["read"] == from_inputs == sum(counts[outcome] for outcome in OUTCOMES):
        yield Problem(manifests.FILE, f"has counts that do not add up: {json.dumps(counts)}")
    for name, split in manifest["splits"].items():
        if split["samples"] != sum(shard["samples"] for shard in split["shards"]):
            yield Problem(manifests.FILE, f"gives {name} another count than its shards")
    listed: Counter[str] = Counter()
    with place.open("dropped.parquet") as file:
        for batch in pq.ParquetFile(file).iter_batches(columns=["outcome"]):
            listed.update({v["values"]: v["counts"] for v in batch[0].value_counts().to_pylist()})
    for outcome in OUTCOMES[1:]:
        if listed[outcome] != counts[outcome]:
            text = f"lists {plural(listed[outcome], f'{outcome} sample')}, not {counts[outcome]:,}"
            yield Problem("dropped.parquet", text)


def _read(place: Location, manifest: Manifest) -> Iterator[Problem]:
    """Count each split's samples with the format's own reader.

    Files in a store are downloaded a shard at a time, unless the reader opens them as one.
    """
    kind = output_named(manifest["config"]["output"]["format"])
    count_with_reader = kind.model_construct().implementation().count_with_reader

    def count(folder: Path, name: str) -> int:
        if kind.opened_whole:
            return int(count_with_reader(folder, manifest, name))
        split, total = manifest["splits"][name], 0
        for shard in split["shards"]:
            alone = manifest | {"splits": {name: split | {"shards": [shard]}}}
            with downloaded(place, [entry["file"] for entry in files_of(shard)], folder):
                total += count_with_reader(folder, alone, name)
        return total

    every = [entry["file"] for entry in manifests.all_entries(manifest)]
    with (
        local_folder(place) as folder,
        downloaded(place, every if kind.opened_whole else [], folder),
    ):
        for name, split in manifest["splits"].items():
            try:
                found = count(folder, name)
            except (ModuleNotFoundError, BuildError):
                raise
            except Exception as error:  # each reader has its own kinds
                yield Problem(name, f"fails in its reader: {type(error).__name__}: {error}")
                continue
            if found != split["samples"]:
                text = f"gives its reader {plural(found, 'sample')}, not {split['samples']:,}"
                yield Problem(name, text)
