"""Which versions a place holds.

    <to>/<name>/
        <version>/                    as results/<name>/ was
        LATEST                        the newest version, written last
        .shardwright/<version>.json   its record, written first

A record lists the version's files before any of them is sent. So it proves that they are ours to
delete, and lets an upload that was killed go on.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any, TypedDict

from shardwright.base.errors import BuildError
from shardwright.result.manifest import FILE, Manifest, parse_manifest
from shardwright.versions.place import Place, open_place

LATEST, RECORDS = "LATEST", ".shardwright"
FORMAT_VERSION = 1
VERSION = re.compile(r"[0-9a-f]{12}")
ABOUT = b"Shardwright's records of the versions beside this folder. Keep it with them.\n"
REQUESTS = 8
"""How many are under way at once."""


class Record(TypedDict):
    format_version: int
    version: str
    number: int
    """Its place in the order of publishing. Clocks need not agree."""
    time: str | None
    """When `LATEST` came to name it, in UTC. None while it is being sent or removed."""
    samples: int
    files: dict[str, list[Any]]
    """The size and checksum of each."""


class History:
    def __init__(self, address: str) -> None:
        self.place = open_place(address)

    def latest(self) -> str | None:
        if (content := self.place.read(LATEST)) is None:
            return None
        if not VERSION.fullmatch(version := content.decode(errors="replace").strip()):
            raise BuildError(
                f"{self.place.of(LATEST)} does not hold a version, so it is not Shardwright's. "
                "Move it away, or change `publish.to`."
            )
        return version

    def recorded(self) -> list[str]:
        names = (name.removesuffix(".json") for name in (self.place / RECORDS).sizes())
        return list(filter(VERSION.fullmatch, names))

    def records(self) -> list[Record]:
        """The oldest first."""
        with ThreadPoolExecutor(REQUESTS) as pool:
            found = filter(None, pool.map(self.record, self.recorded()))
            return sorted(found, key=lambda record: record["number"])

    def versions(self) -> list[Record]:
        """Those that `LATEST` has named, the oldest first."""
        latest = self.latest()
        named = (one for one in self.records() if one["time"] or one["version"] == latest)
        return sorted(named, key=lambda record: record["version"] == latest)

    def date_latest(self) -> None:
        """Only once `LATEST` names it, so that a version that nobody saw displaces none."""
        if (versions := self.versions()) and (last := versions.pop())["version"] == self.latest():
            number = 1 + max((record["number"] for record in versions), default=0)
            if last["number"] < number:
                now = datetime.now(UTC).isoformat(timespec="seconds")
                self.save(last | {"number": number, "time": now})

    def save(self, record: Record) -> None:
        self.place.write(_record_file(record["version"]), json.dumps(record).encode())

    def forget(self, version: str) -> None:
        self.place.delete(_record_file(version))

    def check_writable(self) -> None:
        self.latest()
        self.place.write(f"{RECORDS}/about.txt", ABOUT)

    def is_current(self, version: str, keep: int | None) -> bool:
        """Whether publishing this version would change nothing. It only reads."""
        if self.latest() != version or not ((record := self.record(version)) and record["time"]):
            return False
        whole = record["files"].keys() <= (self.place / version).sizes().keys()
        return whole and (keep is None or len(self.recorded()) <= keep)

    def find(self, wanted: str) -> Place:
        """The version that is `latest`, or whose name starts so."""
        whole = [record["version"] for record in self.versions()]
        start = self.latest() if wanted.upper() == LATEST else wanted
        fitting = [version for version in whole if start and version.startswith(start)]
        if len(fitting) != 1:
            problem = "has more than one version like" if fitting else "has no version"
            raise BuildError(f"{self.place} {problem} '{wanted}'. `shardwright log` lists them.")
        return self.place / fitting[0]

    def record(self, version: str) -> Record | None:
        if (content := self.place.read(name := _record_file(version))) is None:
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


def open_dataset(address: str) -> Place:
    """A result, a version, or through its `LATEST` the place of a dataset's versions."""
    history = History(address)
    if history.place.read(FILE) is None and (version := history.latest()):
        return history.place / version
    return history.place


def manifest_at(place: Place) -> Manifest:
    return parse_manifest(place.read(FILE), str(place))
