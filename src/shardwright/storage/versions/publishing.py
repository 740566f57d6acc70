"""Adds a result to a dataset's versions, and removes the oldest. Safe to kill at any point."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from shardwright.storage.result.guards import check_not_shrinking
from shardwright.storage.result.ignored import is_ignored
from shardwright.storage.result.manifest import (
    FILE,
    FileEntry,
    all_entries,
    check_sound,
    read_manifest,
    version_of,
)
from shardwright.storage.versions.history import (
    CLAIM_SECONDS,
    FORMAT_VERSION,
    LATEST,
    REQUESTS,
    Claim,
    History,
    Record,
    manifest_at,
    others_claim,
    owner_of,
)
from shardwright.storage.versions.location import Folder
from shardwright.util.errors import BuildError
from shardwright.util.words import size_text

T = TypeVar("T")

PROGRESS_SECONDS = 15
SMALL_BYTES = 16 << 20
DELETES_PER_CLAIM = 500


@dataclass
class Traffic:
    """In bytes."""

    sent: int = 0
    reused: int = 0


class Publisher:
    """Makes one result the latest version."""

    def __init__(self, result: Path, history: History, tell: Callable[[str], None]) -> None:
        self._result, self._history, self._place, self._tell = result, history, history.place, tell
        self._owner = owner_of(result)
        self._manifest = read_manifest(result)
        self.version = version_of(self._manifest)
        self._latest_content = self._place.read(LATEST)
        self.follows = history.version_in(self._latest_content)
        """The latest version at the start. Publishing fails if another has taken its place."""
        self.traffic = Traffic()

    def check_not_shrinking(self) -> None:
        if self.follows is None:
            return
        try:
            before = manifest_at(self._place / self.follows)["counts"]["read"]
        except BuildError:
            record = self._history.record(self.follows)
            before = record["samples"] if record else 0
        check_not_shrinking(self._manifest["counts"]["read"], before, self._place.of(self.follows))

    def publish(self) -> None:
        history = self._history
        history.date_latest()
        present = (self._place / self.version).sizes()
        earlier = history.record(self.version)
        if earlier is None and present:
            raise BuildError(
                f"{self._place.of(self.version)} exists, and Shardwright has no record of making "
                "it. Move it away, or change `publish.to`."
            )
        if earlier and self.follows == self.version and history.is_untouched(earlier):
            return
        record = self._make_whole(earlier)
        if not self._place.write_if(LATEST, self._latest_content, f"{self.version}\n".encode()):
            raise BuildError(
                f"Another build changed {self._place.of(LATEST)} meanwhile, so {self.version} is "
                "not published. To make it the latest, run the same command again."
            )
        history.date_latest()
        if self.follows == self.version:
            history.replace(record, record | {"claim": None})

    def _make_whole(self, earlier: Record | None) -> Record:
        """Claim the version, and send what it lacks."""
        sound = set()
        if earlier:
            claim = others_claim(earlier, self._owner)
            if claim and claim["purpose"] == "remove":
                raise BuildError(
                    f"Another build is removing {self._place.of(self.version)}, so it is not "
                    "published. Run the same command again when that has ended, or in "
                    f"{CLAIM_SECONDS['remove'] // 60} minutes if it was killed."
                )
            sound = self._sound_files(earlier)
        if earlier and sound == earlier["files"].keys():
            record = self._claim(earlier, earlier)
        else:
            record = self._upload(earlier, sound)
        present = (self._place / self.version).stats()
        for name, (size, _) in record["files"].items():
            if name not in present or present[name].size != size:
                raise self._conflict()
        tags = {name: present[name].tag for name in record["files"]}
        return self._claim(record, record | {"tags": tags})

    def _claim(self, old: Record | None, new: Record) -> Record:
        claimed = _claim(self._history, old, new, "publish", self._owner)
        if claimed is None:
            raise self._conflict()
        return claimed

    def _conflict(self) -> BuildError:
        return BuildError(
            f"Another build is writing {self._place.of(self.version)} too, so this one has not "
            "published it. Run the same command again."
        )

    def _sound_files(self, record: Record) -> set[str]:
        """Those of the version's own that are there. A store's tag spares reading one."""
        folder, sound = self._place / self.version, set()
        present = folder.stats()
        tags = {} if isinstance(folder, Folder) else record.get("tags", {})

        def check(name: str) -> None:
            (size, checksum), stat = record["files"][name], present[name]
            with suppress(OSError):
                unchanged = stat.tag is not None and stat.tag == tags.get(name)
                if stat.size == size and (unchanged or folder.sha256(name) == checksum):
                    sound.add(name)

        list(_each(check, record["files"].keys() & present.keys()))
        if record["time"] and (damaged := sorted(record["files"].keys() - sound)):
            self._tell(f"warning: {folder.of(damaged[0])} is lost or changed, and is sent again")
        return sound

    def _upload(self, earlier: Record | None, sound: set[str]) -> Record:
        content = (self._result / FILE).read_bytes()
        checksum = hashlib.sha256(content).hexdigest()
        last = FileEntry(file=FILE, bytes=len(content), sha256=checksum, sealed=False)
        entries = all_entries(self._manifest)
        record = Record(
            format_version=FORMAT_VERSION,
            version=self.version,
            number=earlier["number"] if earlier else 0,
            time=earlier["time"] if earlier else None,
            samples=self._manifest["counts"]["written"],
            files={e["file"]: [e["bytes"], e["sha256"]] for e in [*entries, last]},
        )
        if earlier:  # another build of the same data may have had other index files
            sound = {name for name in sound if earlier["files"][name] == record["files"].get(name)}
            earlier = self._claim(earlier, earlier)
            sent_over = {entry["file"] for entry in entries if not _is_written(entry)}
            present = (self._place / self.version).sizes().keys()
            _delete(self._history, earlier, (earlier["files"].keys() & present) - sound - sent_over)
        record = self._claim(earlier, record)

        entries = [entry for entry in entries if entry["file"] not in sound]
        stored = self._find_stored({entry["sha256"] for entry in entries})
        reused = set()

        def put(entry: FileEntry) -> None:
            if not _is_written(entry) and self._reuse(stored.get(entry["sha256"]), entry):
                reused.add(entry["file"])
            else:
                self._send(entry)

        traffic, last_word = self.traffic, time.monotonic()
        total = size_text(sum(entry["bytes"] for entry in entries))
        for entry in _each(put, entries):
            if entry["file"] in reused:
                traffic.reused += entry["bytes"]
            else:
                traffic.sent += entry["bytes"]
            if time.monotonic() - last_word > PROGRESS_SECONDS:
                last_word, done = time.monotonic(), size_text(traffic.sent + traffic.reused)
                self._tell(f"publishing {self.version}: {done} of {total}")
        if FILE not in sound:
            self._send(last)
            traffic.sent += last["bytes"]
        return record

    def _send(self, entry: FileEntry) -> None:
        check_sound(self._result, entry)
        own, name = self._result / entry["file"], f"{self.version}/{entry['file']}"
        if not _is_written(entry):
            self._place.send(own, name)
        elif not self._place.write_if(name, None, own.read_bytes()):
            raise self._conflict()

    def _find_stored(self, wanted: set[str]) -> dict[str, str]:
        """For each of these checksums, a file of another version that was not written since."""
        stored: dict[str, str] = {}
        for record in reversed(self._history.records()):
            missing = wanted - stored.keys()
            useful = {name: file for name, file in record["files"].items() if file[1] in missing}
            if record["version"] == self.version or not useful:
                continue
            present, tags = (self._place / record["version"]).stats(), record.get("tags", {})
            for name in useful.keys() & present.keys():
                unchanged = tags.get(name) and tags[name] == present[name].tag
                if unchanged or isinstance(self._place, Folder):
                    stored[useful[name][1]] = f"{record['version']}/{name}"
        return stored

    def _reuse(self, source: str | None, entry: FileEntry) -> bool:
        """Copy a stored file, if that works. On a disk it is read first: decay changes no tag."""
        if source is None:
            return False
        try:
            if isinstance(self._place, Folder) and self._place.sha256(source) != entry["sha256"]:
                return False
            self._place.copy(source, f"{self.version}/{entry['file']}")
        except (BuildError, OSError):  # it is archived, or was removed meanwhile
            return False
        return True


def _is_written(entry: FileEntry) -> bool:
    """Whether the file gets a conditional write, in place of an upload or a link.

    Another build of this version may have other bytes for a file that is not sealed, and a reader
    that rewrites an index file of the result must not change the version's.
    """
    special = not entry.get("sealed", True) or is_ignored(entry["file"])
    return special and entry["bytes"] <= SMALL_BYTES


def prune(history: History, keep: int | None, result: Path) -> list[str]:
    """Remove abandoned uploads, and all but the newest versions. Returns those versions."""
    owner, removed = owner_of(result), []
    for record in history.removable(keep, owner):
        if _remove(history, record, owner) and record["time"]:
            removed.append(record["version"])
    return removed


def _remove(history: History, record: Record, owner: str) -> bool:
    """False if another build has claimed the version."""
    names = [name for name in record["files"] if name != FILE]
    batches = [names[i : i + DELETES_PER_CLAIM] for i in range(0, len(names), DELETES_PER_CLAIM)]
    for batch in [[FILE], *batches]:  # the manifest first, so that nobody takes it for whole
        claimed = _claim(history, record, record | {"time": None}, "remove", owner)
        if claimed is None:
            return False
        record = claimed
        _delete(history, record, batch)
    history.forget(record["version"])
    return True


def _claim(
    history: History,
    old: Record | None,
    new: Record,
    purpose: Literal["publish", "remove"],
    owner: str,
) -> Record | None:
    """Save a record with our claim in it. None if another build has changed it since `old`."""
    claimed = new | {"claim": Claim(purpose=purpose, owner=owner, since=time.time())}
    return claimed if history.replace(old, claimed) else None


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
