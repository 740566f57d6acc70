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

from shardwright.base.errors import BuildError
from shardwright.base.remote_calls import is_url
from shardwright.base.words import plural
from shardwright.config.outputs import output_named
from shardwright.result import manifest as manifests
from shardwright.result.guests import is_guest, is_rewritten
from shardwright.result.manifest import OUTCOMES, FileEntry, Manifest
from shardwright.versions.place import Place


class Problem(NamedTuple):
    file: str
    """Relative to the dataset's folder."""
    text: str


def verify(place: Place, deep: bool, threads: int) -> list[Problem]:
    if deep and is_url(place.address):
        raise BuildError(f"--deep reads only local files. Leave it out, or download {place}.")
    content = place.read(manifests.FILE)
    if content is not None and not manifests.is_as_written(content):
        return [Problem(manifests.FILE, "does not match its own checksum")]
    manifest, sizes = manifests.parse_manifest(content, str(place)), place.sizes()
    others = (e for e in manifest["files"] if not is_rewritten(e, sizes.get(e["file"])))
    entries = [*manifests.shard_entries(manifest), *others]
    with ThreadPoolExecutor(threads) as pool:  # hashing releases the GIL
        found = pool.map(lambda entry: _check_file(place, entry, sizes), entries)
        problems = list(filter(None, found))
    listed = {manifests.FILE, *(entry["file"] for entry in entries)}
    strays = (name for name in sizes if name not in listed and not is_guest(name))
    problems += [Problem(name, "is not part of the dataset") for name in strays]
    return problems or [
        *_check_counts(place, manifest),
        *(_read(Path(place.address), manifest) if deep else ()),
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


def _check_file(place: Place, entry: FileEntry, sizes: dict[str, int]) -> Problem | None:
    if (size := sizes.get(entry["file"])) is None:
        return Problem(entry["file"], "is missing")
    if size != entry["bytes"]:
        return Problem(entry["file"], f"has {plural(size, 'byte')}, not {entry['bytes']:,}")
    try:
        with place.open(entry["file"]) as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != entry["sha256"]:
                return Problem(entry["file"], "does not match its checksum")
    except OSError as error:
        return Problem(entry["file"], f"cannot be read: {error.strerror or error}")
    return None


def _check_counts(place: Place, manifest: Manifest) -> Iterator[Problem]:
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
