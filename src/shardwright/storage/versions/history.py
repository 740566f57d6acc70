"""Which versions a place holds.

    <to>/<name>/
        <version>/                    as results/<name>/ was
        LATEST                        the newest version, written last
        .shardwright/<version>.json   its record, written first

A record lists the version's files before any of them is sent. So it proves that they are ours to
delete, and lets an upload that was killed go on.

Several builds may publish at once. `LATEST` and the records change only by conditional writes, and
a build puts its claim in a version's record before it sends, deletes or points `LATEST` to its
files. So a version is never removed and made the latest at the same time.
"""

import json
import re
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, TypeVar

from shardwright.storage.result.manifest import FILE, Manifest, parse_manifest
from shardwright.storage.versions.location import RECORDS, Location, open_location
from shardwright.util.errors import BuildError
from shardwright.util.files import digest

T = TypeVar("T")
Purpose = Literal["publish", "remove"]

LATEST = "LATEST"
FORMAT_VERSION = 1
VERSION = re.compile(r"[0-9a-f]{12}")
ABOUT = b"Shardwright's records of the versions beside this folder. Keep it with them.\n"
REQUESTS = 8
"""How many are under way at once."""
CLAIM_SECONDS = {"publish": 7 * 24 * 3600, "remove": 600}
"""After how long a claim that was not renewed is taken for that of a killed build."""


class Claim(TypedDict):
    """One build's hold on a version while it publishes or removes it."""

    purpose: Purpose
    owner: str
    since: float


class Record(TypedDict):
    """The content of `.shardwright/<version>.json`."""

    format_version: int
    version: str
    number: int
    """Its place in the order of publishing. Clocks need not agree."""
    time: str | None
    """When `LATEST` came to name it, in UTC. None while it is being sent or removed."""
    samples: int
    files: dict[str, list[Any]]
    """The size and checksum of each."""
    tags: NotRequired[dict[str, str | None]]
    """The store's tag of each file, from when it was known to be intact."""
    claim: NotRequired[Claim | None]


def owner_of(result: Path) -> str:
    """An id for a result on a machine. Only one build at a time has it."""
    result = result.resolve()
    return digest(socket.gethostname(), str(result), result.parent.stat().st_ino)


def others_claim(record: Record, owner: str) -> Claim | None:
    """The claim of another build that may still be running."""
    claim = record.get("claim")
    if claim is None or claim["owner"] == owner:
        return None
    return claim if time.time() - claim["since"] < CLAIM_SECONDS[claim["purpose"]] else None


def concurrently(request: Callable[[T], None], items: Iterable[T]) -> Iterator[T]:
    """Make a request for each item, and yield the item when it ends. A failure stops the rest."""
    pool = ThreadPoolExecutor(REQUESTS)
    try:
        futures = {pool.submit(request, item): item for item in items}
        for future in as_completed(futures):
            future.result()
            yield futures[future]
    finally:
        pool.shutdown(cancel_futures=True)


class History:
    """The versions of one dataset at one address."""

    def __init__(self, address: str) -> None:
        self.place = open_location(address)

    def latest(self) -> str | None:
        return self.version_in(self.place.read(LATEST))

    def version_in(self, content: bytes | None) -> str | None:
        """The version that this content of `LATEST` names."""
        if content is None:
            return None
        version = content.decode(errors="replace").strip()
        if not VERSION.fullmatch(version):
            raise BuildError(
                f"{self.place.of(LATEST)} does not hold a version, so it is not Shardwright's. "
                "Move it away, or change `publish.to`."
            )
        return version

    def recorded(self) -> list[str]:
        """The versions that have a record, complete or not."""
        names = (name.removesuffix(".json") for name in (self.place / RECORDS).sizes())
        return list(filter(VERSION.fullmatch, names))

    def records(self) -> list[Record]:
        """Every record, the oldest first."""
        with ThreadPoolExecutor(REQUESTS) as pool:
            found = filter(None, pool.map(self.record, self.recorded()))
            return sorted(found, key=lambda record: record["number"])

    def versions(self) -> list[Record]:
        """The records of the versions that `LATEST` has named, the oldest first."""
        latest = self.latest()
        named = (one for one in self.records() if one["time"] or one["version"] == latest)
        return sorted(named, key=lambda record: record["version"] == latest)

    def date_latest(self) -> None:
        """Give the version that `LATEST` names its time, and the highest number.

        That waits for `LATEST`, so that a version that nobody saw displaces none.
        """
        while (versions := self.versions()) and versions[-1]["version"] == self.latest():
            last = versions.pop()
            number = 1 + max((record["number"] for record in versions), default=0)
            if last["time"] and last["number"] >= number:
                return
            now = datetime.now(UTC).isoformat(timespec="seconds")
            if self.replace(last, last | {"number": number, "time": now, "claim": None}):
                return

    def replace(self, old: Record | None, new: Record) -> bool:
        """Save a record, unless another build has changed it since `old` was read."""
        name = _record_file(new["version"])
        found = self.place.read(name)
        if (None if found is None else json.loads(found)) != old:
            return False
        return self.place.write_if(name, found, json.dumps(new).encode())

    def claim(self, old: Record | None, new: Record, purpose: Purpose, owner: str) -> Record | None:
        """Save a record with our claim in it. None if another build has changed it since `old`."""
        claimed = new | {"claim": Claim(purpose=purpose, owner=owner, since=time.time())}
        return claimed if self.replace(old, claimed) else None

    def delete_files(self, version: str, names: Iterable[str]) -> None:
        list(concurrently(self.place.delete, (f"{version}/{name}" for name in names)))

    def forget(self, version: str) -> None:
        """Delete a version's record."""
        self.place.delete(_record_file(version))

    def check_writable(self) -> None:
        """Fail early if the place is someone else's, or cannot be written."""
        self.latest()
        self.place.write(f"{RECORDS}/about.txt", ABOUT)

    def is_current(self, version: str, keep: int | None, result: Path) -> bool:
        """Whether publishing this version would change nothing. It only reads."""
        record = self.record(version) if self.latest() == version else None
        if not (record and record["time"] and self.is_untouched(record)):
            return False
        if keep is None or len(self.recorded()) <= keep:
            return True
        return not self.removable(keep, owner_of(result))

    def is_untouched(self, record: Record) -> bool:
        """Whether each file has its size and, if one is recorded, its tag."""
        present, tags = (self.place / record["version"]).stats(), record.get("tags", {})
        return all(
            name in present and present[name] == (size, tags.get(name, present[name].tag))
            for name, (size, _) in record["files"].items()
        )

    def removable(self, keep: int | None, owner: str) -> list[Record]:
        """The records of abandoned uploads, and of all but the newest `keep` versions."""
        records = self.records()
        latest = self.latest()  # read second: a claim ends only after LATEST has moved
        others = [record for record in reversed(records) if record["version"] != latest]
        old = [record for record in others if record["time"]][keep - 1 :] if keep else []
        unfinished = [record for record in others if not record["time"]]
        return [record for record in old + unfinished if not others_claim(record, owner)]

    def find(self, wanted: str) -> Location:
        """The version that is `latest`, or whose name starts so."""
        whole = [record["version"] for record in self.versions()]
        start = self.latest() if wanted.upper() == LATEST else wanted
        fitting = [version for version in whole if start and version.startswith(start)]
        if len(fitting) != 1:
            problem = "has more than one version like" if fitting else "has no version"
            raise BuildError(f"{self.place} {problem} '{wanted}'. `shardwright log` lists them.")
        return self.place / fitting[0]

    def record(self, version: str) -> Record | None:
        """Read and check a version's record. None if it has none."""
        name = _record_file(version)
        if (content := self.place.read(name)) is None:
            return None
        try:
            record: Record = json.loads(content)
            if record["format_version"] > FORMAT_VERSION:
                raise BuildError(f"{self.place.of(name)} needs a newer Shardwright. Upgrade it.")
            inside = all(".." not in file.split("/") for file in record["files"])
            if inside and record["version"] == version and {"number", "time"} <= record.keys():
                return record
        except (ValueError, KeyError, TypeError):
            pass
        raise BuildError(
            f"{self.place.of(name)} is damaged. Delete it; {version} then stays, unlisted."
        )


def _record_file(version: str) -> str:
    return f"{RECORDS}/{version}.json"


def open_dataset(address: str) -> Location:
    """The folder of a result or a version. For `<to>/<name>`, that of the latest version."""
    history = History(address)
    if history.place.read(FILE) is None and (version := history.latest()):
        return history.place / version
    return history.place


def manifest_at(place: Location) -> Manifest:
    return parse_manifest(place.read(FILE), str(place))
