"""Puts a result's files into a version's folder, copying those that other versions hold."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shardwright.storage.result.ignored import is_ignored
from shardwright.storage.result.manifest import FileEntry, check_sound
from shardwright.storage.versions.history import History, concurrently
from shardwright.storage.versions.location import LocalFolder
from shardwright.util.errors import BuildError
from shardwright.util.words import size_text

PROGRESS_SECONDS = 15
SMALL_BYTES = 16 << 20


@dataclass
class Traffic:
    """How many bytes were uploaded, and how many copied from other versions."""

    sent: int = 0
    reused: int = 0


class Upload:
    """Fills the folder of one version, which the caller has claimed."""

    def __init__(
        self, result: Path, history: History, version: str, tell: Callable[[str], None]
    ) -> None:
        self._result, self._history, self._place = result, history, history.place
        self._version, self._tell = version, tell
        self.traffic = Traffic()

    def send_files(self, entries: Sequence[FileEntry]) -> None:
        """Copy or upload each file, and report progress now and then."""
        stored = self._find_stored({entry["sha256"] for entry in entries})
        reused = set()

        def put(entry: FileEntry) -> None:
            source = stored.get(entry["sha256"])
            if source and not may_differ(entry) and self._reuse(source, entry):
                reused.add(entry["file"])
            else:
                self._send(entry)

        traffic, last_report = self.traffic, time.monotonic()
        total = size_text(sum(entry["bytes"] for entry in entries))
        for entry in concurrently(put, entries):
            if entry["file"] in reused:
                traffic.reused += entry["bytes"]
            else:
                traffic.sent += entry["bytes"]
            if time.monotonic() - last_report > PROGRESS_SECONDS:
                last_report, done = time.monotonic(), size_text(traffic.sent + traffic.reused)
                self._tell(f"publishing {self._version}: {done} of {total}")

    def send_manifest(self, entry: FileEntry) -> None:
        """Upload the manifest. It goes last, as readers take a folder with one for complete."""
        self._send(entry)
        self.traffic.sent += entry["bytes"]

    def _send(self, entry: FileEntry) -> None:
        check_sound(self._result, entry)
        path, name = self._result / entry["file"], f"{self._version}/{entry['file']}"
        if not may_differ(entry):
            self._place.send(path, name)
            return
        if entry["bytes"] <= SMALL_BYTES:
            written = self._place.write_if(name, None, path.read_bytes())
        else:
            written = self._place.send_if_absent(path, name)
        if not written:
            raise conflict(self._place.of(self._version))

    def _find_stored(self, wanted: set[str]) -> dict[str, str]:
        """For each of these checksums, a file of another version that was not written since."""
        stored: dict[str, str] = {}
        for record in reversed(self._history.records()):
            missing = wanted - stored.keys()
            useful = {name: file for name, file in record["files"].items() if file[1] in missing}
            if record["version"] == self._version or not useful:
                continue
            present, tags = (self._place / record["version"]).stats(), record.get("tags", {})
            for name in useful.keys() & present.keys():
                unchanged = tags.get(name) and tags[name] == present[name].tag
                if unchanged or isinstance(self._place, LocalFolder):
                    stored[useful[name][1]] = f"{record['version']}/{name}"
        return stored

    def _reuse(self, source: str, entry: FileEntry) -> bool:
        """Copy a stored file, and return whether that worked.

        On a disk the file is hashed first, because corruption changes no tag.
        """
        place = self._place
        try:
            if isinstance(place, LocalFolder) and place.sha256(source) != entry["sha256"]:
                return False
            place.copy(source, f"{self._version}/{entry['file']}")
        except (BuildError, OSError):  # it is archived, or was removed meanwhile
            return False
        return True


def may_differ(entry: FileEntry) -> bool:
    """Whether two copies of the file may differ, so that it must never replace another.

    Another build of this version may have other bytes for a file that is not sealed, and a reader
    that rewrites an index file of the result must not change the version's.
    """
    return not entry.get("sealed", True) or is_ignored(entry["file"])


def conflict(address: str) -> BuildError:
    """The error for a version that two builds write at once."""
    return BuildError(
        f"Another build is writing {address} too, so this one has not published it. Run the same "
        "command again."
    )
