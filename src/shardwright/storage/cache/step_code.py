"""Records what the user's steps loaded: modules by content, and libraries by version.

That is known only once they have run, so it cannot name a part beforehand. Parts are named by a
*generation* instead: a folder to which every job adds a record of what it loaded, before it
commits a part. A generation is used for as long as all its records hold.
"""

import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from shardwright.util import libraries
from shardwright.util.errors import BuildError
from shardwright.util.files import (
    content_of,
    digest,
    input_stamp,
    read_json_object,
    remove,
    write_json,
)
from shardwright.util.libraries import Library

FOLDER, CURRENT = "loaded", "current.json"


class Watched(TypedDict):
    """What the up-to-date check looks at. It reads no file, and needs none of the libraries."""

    stamps: dict[str, list[int] | None]
    versions: dict[str, str | None]
    """As Snakemake's own environment has them, which need not be that of the jobs."""


class StepCode:
    """The generations in one dataset's cache."""

    def __init__(self, cache: Path) -> None:
        self._folder = cache / FOLDER

    def choose_generation(self, steps: object) -> str:
        """Select the oldest generation of these steps that still holds, or else a new one."""
        prefix = digest(steps)
        earlier = sorted({record.parent for record in self._folder.glob(f"{prefix}-*/*.json")})
        valid = (folder for folder in earlier if not _first_change(folder))
        chosen = next(valid, self._folder / f"{prefix}-{time.time_ns()}")
        chosen.mkdir(parents=True, exist_ok=True)
        write_json(self._folder / CURRENT, {"generation": chosen.name})
        return chosen.name

    def add(
        self, files: Mapping[str, str | None], at_start: Iterable[str], used: Mapping[str, Library]
    ) -> None:
        """Add a job's record to the current generation, unless that no longer holds."""
        if (generation := self._current()) is None:  # as in `preview`
            return
        record = {
            "files": {_portable(path): files[path] for path in sorted(files)},
            "at_start": sorted(map(_portable, at_start)),
            "libraries": used,
        }
        path = generation / f"{digest(record)}.json"
        if not path.exists():
            if changed := _first_change(generation):
                raise BuildError(f"{changed} changed during the build. Run the same command again.")
            draft = path.with_suffix(f".{time.time_ns()}-{os.getpid()}")  # jobs race to add it
            write_json(draft, record)
            draft.replace(path)

    def files(self) -> dict[str, str | None]:
        """Return the checksum of each module that a step loads at its start, or None if absent.

        One that a call loaded is left out, as the input that needed it may be gone.
        """
        records = _records(self._current())
        return {path: record["files"][path] for record in records for path in record["at_start"]}

    def close(self, own_libraries: Iterable[str], versions: Mapping[str, str]) -> Watched:
        """Forget the other generations, whose parts are swept, and say what to watch."""
        here, generation = libraries.installed(), self._current()
        names = set(map(libraries.canonical, own_libraries))
        paths = {here[name].listing for name in names & here.keys()}
        for record in _records(generation):
            names |= record["libraries"].keys()
            paths |= {*record["files"], *(listing for _, listing in record["libraries"].values())}
        stamps = {path: input_stamp(path) for path in sorted(paths)}
        if changed := _first_change(generation):
            stamps[changed] = []  # no file has this stamp
        for folder in self._folder.glob(f"{'[0-9a-f]' * 16}-*"):
            if folder != generation:
                remove(folder)
        return {"stamps": stamps, "versions": {name: versions.get(name) for name in sorted(names)}}

    def _current(self) -> Path | None:
        pointer = read_json_object(self._folder / CURRENT)
        return self._folder / pointer["generation"] if pointer else None


def changes(watched: Watched) -> list[str]:
    """Name the watched files and libraries that are not as they were."""
    now = libraries.versions()
    names = [name for name, was in watched["versions"].items() if now.get(name) != was]
    paths = [Path(path) for path, was in watched["stamps"].items() if input_stamp(path) != was]
    listings = [path for path in paths if path.match("*.dist-info/RECORD")]
    names += [libraries.canonical(path.parent.name.partition("-")[0]) for path in listings]
    files = [f"the file {path}" for path in paths if path not in listings]
    return files + [f"the library {name}" for name in dict.fromkeys(names)]


class _Record(TypedDict):
    files: dict[str, str | None]
    at_start: list[str]
    libraries: dict[str, Library]


def _records(generation: Path | None) -> list[_Record]:
    """Read a generation's records. A damaged one reads as a record that never holds."""
    if generation is None:
        return []
    found = {path: read_json_object(path) or {} for path in sorted(generation.glob("*.json"))}
    return [
        _Record(
            files=record.get("files", {str(path): ""}),
            at_start=record.get("at_start", []),
            libraries=record.get("libraries", {}),
        )
        for path, record in found.items()
    ]


def _first_change(generation: Path | None) -> str | None:
    """Return a file or library that differs from the generation's records, if any does."""
    here, records = libraries.versions(), _records(generation)
    for path, was in {pair for record in records for pair in record["files"].items()}:
        if content_of(path) != was:
            return path
    for record in records:
        for name, (version, listing) in record["libraries"].items():
            # A library that is not here may be in the environment of another rule.
            same = here[name] == version if name in here else os.path.exists(listing)
            if not same:
                return name
    return None


def _portable(path: str) -> str:
    """Make a path within the project relative, so that a copy looks at its own files."""
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path
