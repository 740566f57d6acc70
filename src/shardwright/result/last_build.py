"""The receipt says what a published dataset was built from. While it holds, no job runs."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from shardwright import __version__
from shardwright.base.files import digest, read_json_object, stamp, stamps, write_json
from shardwright.cache.entries import CACHE_VERSION
from shardwright.cache.models import model_entry
from shardwright.config import Dataset
from shardwright.inputs import Listing

FILE = "receipt.json"
# `datasets` keeps the results of `map` beside the data, and desktops leave hidden files.
GUESTS = ("*/cache-*.arrow", ".*", "*/.*")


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
        companion_stamps(dataset, listing),
        [model_entry(model) for model in dataset.models()],
    )


def companion_stamps(dataset: Dataset, listing: Listing) -> dict[str, list[int] | None]:
    folders = listing.folders()
    return {path: stamp(path) for part in dataset.components for path in part.companions(folders)}


def identities(listing: Listing) -> dict[str, str]:
    return {f"{item.split}/{item.name}": item.identity for item in listing.inputs}


def read_receipt(cache: Path) -> dict[str, Any]:
    return read_json_object(cache / FILE) or {}


def write_receipt(cache: Path, result: Path, facts: dict[str, Any]) -> None:
    write_json(cache / FILE, facts | {"files": published_files(result)})


def published_files(result: Path) -> dict[str, list[int] | None]:
    files = stamps(result)
    return {name: was for name, was in files.items() if not any(fnmatch(name, g) for g in GUESTS)}
