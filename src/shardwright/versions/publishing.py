"""Adds a result to a dataset's versions, and removes the oldest. Safe to kill at any point."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from shardwright.base.errors import BuildError
from shardwright.base.words import size_text
from shardwright.result.manifest import (
    FILE,
    FileEntry,
    check_sound,
    read_manifest,
    shard_entries,
    version_of,
)
from shardwright.versions.history import FORMAT_VERSION, LATEST, REQUESTS, History, Record

T = TypeVar("T")

PROGRESS_SECONDS = 15


@dataclass
class Traffic:
    """In bytes."""

    sent: int = 0
    reused: int = 0


def publish(result: Path, history: History, tell: Callable[[str], None]) -> Traffic:
    history.date_latest()
    version, traffic = version_of(read_manifest(result)), Traffic()
    record, present = history.record(version), (history.place / version).sizes()
    if record is None and present:
        raise BuildError(
            f"{history.place.of(version)} exists, and Shardwright has no record of making it. "
            "Move it away, or change `publish.to`."
        )
    if record is None or _missing(history, record):
        traffic = _upload(result, history, _begin(result, history, record), tell)
    if history.latest() != version:
        history.place.write(LATEST, f"{version}\n".encode())
    history.date_latest()
    return traffic


def _begin(result: Path, history: History, earlier: Record | None) -> Record:
    manifest, content = read_manifest(result), (result / FILE).read_bytes()
    entries = [*shard_entries(manifest), *manifest["files"]]
    record = Record(
        format_version=FORMAT_VERSION,
        version=version_of(manifest),
        number=earlier["number"] if earlier else 0,
        time=earlier["time"] if earlier else None,
        samples=manifest["counts"]["written"],
        files={entry["file"]: [entry["bytes"], entry["sha256"]] for entry in entries},
    )
    record["files"][FILE] = [len(content), hashlib.sha256(content).hexdigest()]
    if earlier:  # another build of the same data may have had other index files
        files = earlier["files"].items()
        _delete(history, earlier, [name for name, was in files if was != record["files"].get(name)])
    history.save(record)
    return record


def _missing(history: History, record: Record) -> list[str]:
    present = (history.place / record["version"]).sizes()
    return [name for name, (size, _) in record["files"].items() if present.get(name) != size]


def _upload(result: Path, history: History, record: Record, tell: Callable[[str], None]) -> Traffic:
    version, files = record["version"], record["files"]
    names = (name for name in _missing(history, record) if name != FILE)
    entries = [FileEntry(file=name, bytes=files[name][0], sha256=files[name][1]) for name in names]
    others = [other for other in history.records() if other["version"] != version]
    stored = _find_stored(history, others, {entry["sha256"] for entry in entries})

    def put(entry: FileEntry) -> None:
        name, own, checksum = f"{version}/{entry['file']}", result / entry["file"], entry["sha256"]
        source = stored.get(checksum)
        if source and not history.place.has_rotted(source, own, checksum):
            history.place.copy(source, name)
        else:
            stored.pop(checksum, None)
            check_sound(result, entry)
            history.place.send(own, name)

    traffic, last_word = Traffic(sent=files[FILE][0]), time.monotonic()
    total = size_text(traffic.sent + sum(entry["bytes"] for entry in entries))
    for entry in _each(put, entries):
        if entry["sha256"] in stored:
            traffic.reused += entry["bytes"]
        else:
            traffic.sent += entry["bytes"]
        if time.monotonic() - last_word > PROGRESS_SECONDS:
            last_word = time.monotonic()
            tell(f"publishing {version}: {size_text(traffic.sent + traffic.reused)} of {total}")
    history.place.write(f"{version}/{FILE}", (result / FILE).read_bytes())
    if lost := _missing(history, record):
        raise BuildError(
            f"{history.place.of(version)}/{lost[0]} is not as it was sent. Is another build "
            "publishing there? Run the same command again."
        )
    return traffic


def _find_stored(history: History, records: list[Record], wanted: set[str]) -> dict[str, str]:
    """A file for each of these checksums that another version has, be that finished or not."""
    stored: dict[str, str] = {}
    for record in reversed(records):
        useful = {n: f for n, f in record["files"].items() if f[1] in wanted and f[1] not in stored}
        present = (history.place / record["version"]).sizes() if useful else {}
        for name, (size, checksum) in useful.items():
            if present.get(name) == size:
                stored[checksum] = f"{record['version']}/{name}"
    return stored


def prune(history: History, keep: int | None) -> list[str]:
    """Remove abandoned uploads, and all but the newest versions. Returns those versions."""
    latest = history.latest()
    others = [record for record in reversed(history.records()) if record["version"] != latest]
    old = [record for record in others if record["time"]][keep - 1 :] if keep else []
    for record in [*old, *(record for record in others if not record["time"])]:
        history.save(record | {"time": None})
        _delete(history, record, [FILE])  # first, so that nobody takes it for whole
        _delete(history, record, record["files"])
        history.forget(record["version"])
    return [record["version"] for record in old]


def _delete(history: History, record: Record, names: Iterable[str]) -> None:
    list(_each(history.place.delete, (f"{record['version']}/{name}" for name in names)))


def _each(request: Callable[[T], None], items: Iterable[T]) -> Iterator[T]:
    """Several at once, and each as it ends. After a failure, no more are begun."""
    pool = ThreadPoolExecutor(REQUESTS)
    try:
        futures = {pool.submit(request, item): item for item in items}
        for future in as_completed(futures):
            future.result()
            yield futures[future]
    finally:
        pool.shutdown(cancel_futures=True)
