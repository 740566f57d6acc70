"""Adds a result to a dataset's versions. Safe to kill at any point."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from shardwright.storage.result.guards import check_not_shrinking
from shardwright.storage.result.manifest import (
    FILE,
    FileEntry,
    all_entries,
    read_manifest,
    version_of,
)
from shardwright.storage.versions.history import (
    CLAIM_SECONDS,
    FORMAT_VERSION,
    LATEST,
    History,
    Record,
    concurrently,
    manifest_at,
    others_claim,
    owner_of,
)
from shardwright.storage.versions.location import LocalFolder
from shardwright.storage.versions.upload import Upload, conflict, may_differ
from shardwright.util.errors import BuildError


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
        self._upload = Upload(result, history, self.version, tell)
        self.traffic = self._upload.traffic

    def check_not_shrinking(self) -> None:
        """Refuse a result that read far fewer samples than the latest version did."""
        if self.follows is None:
            return
        try:
            before = manifest_at(self._place / self.follows)["counts"]["read"]
        except BuildError:
            record = self._history.record(self.follows)
            before = record["samples"] if record else 0
        check_not_shrinking(self._manifest["counts"]["read"], before, self._place.of(self.follows))

    def publish(self) -> None:
        """Send what the version lacks, and then point `LATEST` to it."""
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
        record = self._complete(earlier)
        if not self._place.write_if(LATEST, self._latest_content, f"{self.version}\n".encode()):
            raise BuildError(
                f"Another build changed {self._place.of(LATEST)} meanwhile, so {self.version} is "
                "not published. To make it the latest, run the same command again."
            )
        history.date_latest()
        if self.follows == self.version:
            history.replace(record, record | {"claim": None})

    def _complete(self, earlier: Record | None) -> Record:
        """Claim the version, and send what it lacks."""
        intact = set()
        if earlier:
            claim = others_claim(earlier, self._owner)
            if claim and claim["purpose"] == "remove":
                raise BuildError(
                    f"Another build is removing {self._place.of(self.version)}, so it is not "
                    "published. Run the same command again when that has ended, or in "
                    f"{CLAIM_SECONDS['remove'] // 60} minutes if it was killed."
                )
            intact = self._intact_files(earlier)
        if earlier and intact == earlier["files"].keys():
            record = self._claim(earlier, earlier)
        else:
            record = self._send_missing(earlier, intact)
        present = (self._place / self.version).stats()
        for name, (size, _) in record["files"].items():
            if name not in present or present[name].size != size:
                raise conflict(self._place.of(self.version))
        tags = {name: present[name].tag for name in record["files"]}
        return self._claim(record, record | {"tags": tags})

    def _claim(self, old: Record | None, new: Record) -> Record:
        claimed = self._history.claim(old, new, "publish", self._owner)
        if claimed is None:
            raise conflict(self._place.of(self.version))
        return claimed

    def _intact_files(self, record: Record) -> set[str]:
        """The version's files that are there and undamaged. A store's tag spares reading one."""
        folder, intact = self._place / self.version, set()
        present = folder.stats()
        tags = {} if isinstance(folder, LocalFolder) else record.get("tags", {})

        def check(name: str) -> None:
            (size, checksum), stat = record["files"][name], present[name]
            with suppress(OSError):
                unchanged = stat.tag is not None and stat.tag == tags.get(name)
                if stat.size == size and (unchanged or folder.sha256(name) == checksum):
                    intact.add(name)

        list(concurrently(check, record["files"].keys() & present.keys()))
        if record["time"] and (damaged := sorted(record["files"].keys() - intact)):
            self._tell(f"warning: {folder.of(damaged[0])} is lost or changed, and is sent again")
        return intact

    def _send_missing(self, earlier: Record | None, intact: set[str]) -> Record:
        """Record the result's files as the version's, and send all but the `intact` ones."""
        content = (self._result / FILE).read_bytes()
        checksum = hashlib.sha256(content).hexdigest()
        manifest = FileEntry(file=FILE, bytes=len(content), sha256=checksum, sealed=False)
        entries = all_entries(self._manifest)
        record = Record(
            format_version=FORMAT_VERSION,
            version=self.version,
            number=earlier["number"] if earlier else 0,
            time=earlier["time"] if earlier else None,
            samples=self._manifest["counts"]["written"],
            files={e["file"]: [e["bytes"], e["sha256"]] for e in [*entries, manifest]},
        )
        if earlier:  # another build of the same data may have had other index files
            intact = {
                name for name in intact if earlier["files"][name] == record["files"].get(name)
            }
            earlier = self._claim(earlier, earlier)
            overwritten = {entry["file"] for entry in entries if not may_differ(entry)}
            present = (self._place / self.version).sizes().keys()
            stale = (earlier["files"].keys() & present) - intact - overwritten
            self._history.delete_files(self.version, stale)
        record = self._claim(earlier, record)

        missing = [entry for entry in entries if entry["file"] not in intact]
        self._upload.send_files(missing)
        if FILE not in intact:
            self._upload.send_manifest(manifest)
        return record
