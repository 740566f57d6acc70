"""Finds the model that a dataset was embedded with.

A manifest names no folders, so a local model is recognised by the hash of its content.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from shardwright.config.base import ModelRef
from shardwright.config.files import DEFAULT_FILES, read_config
from shardwright.config.load import load_config
from shardwright.storage.cache.entries import Cache
from shardwright.storage.cache.models import download, folder_revision
from shardwright.storage.result.manifest import Manifest
from shardwright.util.errors import BuildError
from shardwright.util.locations import WORK_LINKS

HUB_COMMIT = re.compile(r"[0-9a-f]{40}")


def find_model(
    result: Path, manifest: Manifest, given: str | None, warn: Callable[[str], None]
) -> Path:
    """The model's folder. `given` is the user's own choice, a folder or a hub name."""
    name = manifest["config"]["embed"]["model"]
    revision = manifest["models"][name]
    from_hub = bool(HUB_COMMIT.fullmatch(revision))
    if given and Path(given).is_dir():
        if not from_hub and folder_revision(Path(given)) != revision:
            warn(f"{given} differs from the '{name}' that made the vectors, so scores may be off.")
        return Path(given)
    if given and (given != name or not from_hub):
        warn(f"the vectors were made by '{name}'. With another model, scores mean nothing.")
        return download(ModelRef(given, None, weights=True))

    projects = list(dict.fromkeys([Path.cwd(), *result.absolute().parents[1:2]]))
    for project in projects:
        if cached := next(_in_caches(project, manifest["name"], revision), None):
            return cached
    if from_hub:
        return download(ModelRef(name, revision, weights=True))
    for project in projects:
        for folder in [*_in_configs(project, manifest["name"]), project / name]:
            if folder.is_dir() and folder_revision(folder) == revision:
                return folder
    raise BuildError(
        f"{result} was embedded with a local model, '{name}', which has since moved or changed. "
        "Give its folder with --model."
    )


def _in_caches(project: Path, dataset: str, revision: str) -> Iterator[Path]:
    for work in [*project.glob(WORK_LINKS), project / "work"]:
        root = work / dataset
        for entry in root.glob("models/*"):
            meta = Cache(root, root).lookup(f"models/{entry.name}")
            if meta and meta["revision"] == revision:
                yield entry / "model"


def _in_configs(project: Path, dataset: str) -> Iterator[Path]:
    for file in DEFAULT_FILES:
        with suppress(BuildError, KeyError):
            if embed := load_config(read_config(project / file)).datasets[dataset].embed:
                yield project / embed.model
