"""What a result was last built from, as its cache records it. While that holds, no job runs."""

import zlib
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import TypedDict, cast

from shardwright import __version__
from shardwright.base.files import Stamp, digest, read_json_object, stamp, stamps, write_json
from shardwright.cache.entries import CACHE_VERSION
from shardwright.cache.loaded import Watched
from shardwright.cache.models import model_entry
from shardwright.config import Dataset
from shardwright.inputs import Listing
from shardwright.result import manifest

FILE = "receipt.json"
# `datasets` keeps the results of `map` beside the data, and desktops leave hidden files.
GUESTS = ("*/cache-*.arrow", ".*", "*/.*")


class LastBuild(TypedDict, total=False):
    """Empty if there was none. One of an earlier release lacks some keys."""

    fingerprint: str
    config: str
    """A digest of the dataset's settings alone."""
    types: dict[str, str]
    written: int
    inputs: dict[str, str]
    tables: list[str]
    watched: Watched
    files: dict[str, Stamp]


def fingerprint(name: str, dataset: Dataset, listing: Listing) -> str:
    """Covers all that could change the result, or whether the build succeeds."""
    return digest(
        __version__,
        CACHE_VERSION,
        name,
        dataset.shaping(),
        dataset.splits,
        dataset.max_rejected,
        [component.version for component in dataset.components],
        [(item.split, item.identity) for item in (*listing.inputs, *listing.tables)],
        listing.loadable,
        companion_stamps(dataset, listing),
        [model_entry(model) for model in dataset.models()],
    )


def companion_stamps(dataset: Dataset, listing: Listing) -> dict[str, Stamp]:
    folders = listing.folders()
    return {path: stamp(path) for part in dataset.components for path in part.companions(folders)}


def identities(listing: Listing) -> dict[str, str]:
    return {f"{item.split}/{item.name}": item.identity for item in listing.inputs}


def read_last_build(cache: Path) -> LastBuild:
    return cast(LastBuild, read_json_object(cache / FILE) or {})


def write_last_build(cache: Path, result: Path, facts: LastBuild) -> None:
    write_json(cache / FILE, facts | {"files": published_files(result)})


def published_files(result: Path) -> dict[str, Stamp]:
    """The manifest goes by its content, because Snakemake may touch it."""
    files = stamps(result)
    with suppress(OSError):
        files[manifest.FILE] = [zlib.crc32((result / manifest.FILE).read_bytes())]
    return {name: was for name, was in files.items() if not is_guest(name)}


def is_guest(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in GUESTS)


def expire(cache: Path) -> None:
    """Make the result stale, but keep the list of its files."""
    if last := read_last_build(cache):
        write_json(cache / FILE, last | {"fingerprint": ""})
