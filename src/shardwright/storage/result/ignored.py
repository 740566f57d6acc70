"""Files that readers and desktops write in a result. They are no damage, and cause no build."""

import json
from fnmatch import fnmatch
from pathlib import Path
from typing import get_args

import yaml

from shardwright.config.all_outputs import Output
from shardwright.formats.webdataset.trainers import ENERGON_FOLDER, ENERGON_HEAD
from shardwright.storage.result.manifest import FileEntry, Manifest

HIDDEN = (".*", "*/.*")
PATTERNS = (*HIDDEN, *(pattern for kind in get_args(Output) for pattern in kind.guests))


def is_guest(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in PATTERNS)


def is_rewritten(result: Path, entry: FileEntry, manifest: Manifest) -> bool:
    """Whether Energon or the user has put a usable file in place of one of ours in `.nv-meta/`.

    One that still has our size is held to our checksum, so that corruption shows.
    """
    path = result / entry["file"]
    if path.parent != result / ENERGON_FOLDER:
        return False
    shards = {s["file"]: s["samples"] for own in manifest["splits"].values() for s in own["shards"]}
    try:
        text = path.read_text(encoding="utf-8")
        return path.stat().st_size != entry["bytes"] and _is_usable(path.name, text, shards)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError):
        return False


def _is_usable(name: str, text: str, shards: dict[str, int]) -> bool:
    if name == ".info.json":
        return bool(json.loads(text)["shard_counts"] == shards)
    content, began_as_ours = yaml.safe_load(text), text.startswith(ENERGON_HEAD)
    if began_as_ours and not text.endswith("\n"):  # cut short
        return False
    if name == "split.yaml":
        listed = {shard for part in content["split_parts"].values() for shard in part}
        return shards.keys() <= listed if began_as_ours else bool(listed)
    if "sample_type" in content:
        return bool(content.get("field_map") or content.get("sample_loader"))
    return bool(content["__module__"] and content["__class__"])
