"""Tells the files that `energon prepare` or a user wrote in `.nv-meta/` from damaged ones."""

import json
from pathlib import Path

import yaml

from shardwright.config.output import Splits
from shardwright.formats.webdataset.trainers import ENERGON_FOLDER, ENERGON_HEAD


def is_usable(path: Path, splits: Splits) -> bool:
    """Whether Energon can load the dataset with this file."""
    if path.parent.name != ENERGON_FOLDER:
        return False
    shards = {s["file"]: s["samples"] for split in splits.values() for s in split["shards"]}
    try:
        return _describes(path.name, path.read_text(encoding="utf-8"), shards)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError):
        return False


def _describes(name: str, text: str, shards: dict[str, int]) -> bool:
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
