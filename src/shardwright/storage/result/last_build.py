"""What a result was last built from, as its cache records it. While that holds, no job runs."""

import json
import zlib
from collections import defaultdict
from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict, cast

from shardwright import __version__
from shardwright.config.dataset import Dataset
from shardwright.storage.cache.entries import CACHE_VERSION
from shardwright.storage.cache.models import model_entry
from shardwright.storage.cache.step_code import Watched
from shardwright.storage.inputs.listing import Listing
from shardwright.storage.result import manifest
from shardwright.storage.result.ignored import is_ignored, is_rewritten
from shardwright.storage.stage_files import MadeFrom
from shardwright.util.files import (
    Stamp,
    digest,
    input_stamp,
    read_json_object,
    sha256_file,
    stamps,
    write_json,
)

FILE = "receipt.json"


class LastBuild(TypedDict, total=False):
    """The record of the last build. It is empty if there was none, and an old one lacks keys."""

    fingerprint: str
    made_from: MadeFrom
    config: str
    """A digest of the dataset's settings alone."""
    types: dict[str, str]
    read: int
    replaced: str | None
    """The version of the result before."""
    inputs: dict[str, str]
    tables: list[str]
    watched: Watched
    files: dict[str, Stamp]


def made_from(dataset: Dataset, listing: Listing, upstream: Mapping[str, str]) -> MadeFrom:
    """Describe what the result depends on. `upstream` has the version of each dataset it reads."""
    tables = defaultdict(list)
    for table in listing.tables:
        tables[f"the table {table.name}"].append((table.split, table.identity))
    reads = {
        **tables,
        **{f"the file {path}": stamp for path, stamp in sidecar_stamps(dataset, listing).items()},
        **{f"the model {model.name}": model_entry(model) for model in dataset.models()},
        **{f"the dataset {name}": version for name, version in upstream.items()},
    }
    if listing.loadable:
        reads["a template or file of `source.load`"] = listing.loadable
    settings = dataset.cache_key_fields() | {"max_rejected": dataset.max_rejected}
    return {
        "release": f"{__version__}, cache {CACHE_VERSION}",
        "settings": json.loads(json.dumps(settings)),
        "reads": {name: digest(value) for name, value in reads.items()},
    }


def fingerprint(name: str, dataset: Dataset, listing: Listing, parts: MadeFrom) -> str:
    """A hash of all that could change the result, or whether the build succeeds."""
    return digest(
        name,
        parts,
        dataset.splits,
        [component.code_version for component in dataset.components],
        [(item.split, item.identity) for item in (*listing.inputs, *listing.tables)],
        [model_entry(model) for model in dataset.models()],
    )


def differences(before: MadeFrom, now: MadeFrom) -> list[str]:
    """Name each setting, table, file, model and dataset that changed."""
    settings = [f"`{path}`" for path in _edited(before["settings"], now["settings"], "")]
    old, new = before["reads"], now["reads"]
    return settings + [name for name in new | old if old.get(name) != new.get(name)]


def _edited(before: Any, now: Any, path: str) -> list[str]:
    """The paths at which two trees of settings differ, such as `steps[0].images.resize`."""
    if digest(before) == digest(now):
        return []
    children: list[tuple[Any, Any, str]] = []
    if isinstance(before, dict) and isinstance(now, dict):
        children = [(before.get(key), now.get(key), f"{path}.{key}") for key in now | before]
    elif isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        # A list of one may have been written as its item.
        places = [f"{path}[{at}]" for at in range(len(now))] if now[1:] else [path]
        children = list(zip(before, now, places, strict=True))
    return [found for child in children for found in _edited(*child)] or [path.removeprefix(".")]


def sidecar_stamps(dataset: Dataset, listing: Listing, whole: bool = True) -> dict[str, Stamp]:
    """Stamp the small files that shape the `whole` dataset, or else only its parts."""
    folders = listing.folders()
    paths = [path for part in dataset.components for path in part.sidecars(folders)]
    if dataset.remove and whole:
        paths.append(dataset.remove.path)
    return {path: input_stamp(path) for path in paths}


def identities(listing: Listing) -> dict[str, str]:
    return {f"{item.split}/{item.name}": item.identity for item in listing.inputs}


def read_last_build(cache: Path) -> LastBuild:
    return cast(LastBuild, read_json_object(cache / FILE) or {})


def write_last_build(cache: Path, result: Path, build: LastBuild) -> None:
    ours = {entry["file"] for entry in manifest.all_entries(manifest.read_manifest(result))}
    write_json(cache / FILE, build | {"files": published_files(result, ours)})


def published_files(result: Path, ours: Container[str] = ()) -> dict[str, Stamp]:
    """The stamp of each file of the result, but for ignored files that are not `ours`.

    The manifest goes by its content, because Snakemake may touch it.
    """
    files = stamps(result)
    with suppress(OSError):
        files[manifest.FILE] = [zlib.crc32((result / manifest.FILE).read_bytes())]
    return {name: was for name, was in files.items() if name in ours or not is_ignored(name)}


def is_as_built(result: Path, last: LastBuild, allow_rewritten: bool) -> bool:
    """Whether the result's files are as the last build left them.

    A reader may write an index file again, so one with another stamp goes by its content.
    """
    built = last.get("files", {})
    now = published_files(result, built)
    if not built or now.keys() != built.keys():
        return False
    changed = [name for name in built if now[name] != built[name]]
    if not changed:
        return True
    if manifest.FILE in changed:
        return False
    described = manifest.read_manifest(result)
    indexes = {entry["file"]: entry for entry in described["files"]}

    def is_usable(name: str) -> bool:
        if name not in indexes or not now[name]:
            return False
        if allow_rewritten and is_rewritten(result, indexes[name], described):
            return True
        return sha256_file(result / name) == indexes[name]["sha256"]

    return all(map(is_usable, changed))


def expire(cache: Path) -> None:
    """Make the result stale, but keep the list of its files."""
    if last := read_last_build(cache):
        write_json(cache / FILE, last | {"fingerprint": ""})
