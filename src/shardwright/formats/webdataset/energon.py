"""`.nv-meta/`: what `energon prepare` would write, as far as training needs it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from shardwright.formats.webdataset.trainers import ENERGON_FOLDER, ENERGON_HEAD, energon_sample
from shardwright.storage.result.manifest import Split
from shardwright.util.files import write_json


def write_meta(folder: Path, splits: Mapping[str, Split], members: list[str]) -> None:
    meta = folder / ENERGON_FOLDER
    meta.mkdir()
    counts = {s["file"]: s["samples"] for split in splits.values() for s in split["shards"]}
    write_json(meta / ".info.json", {"shard_counts": counts}, indent=1)

    parts = {name: [shard["file"] for shard in split["shards"]] for name, split in splits.items()}
    if "validation" in parts:  # Energon asks for `val` unless it is told otherwise
        parts.setdefault("val", [*parts["validation"]])
    _write_yaml(meta / "split.yaml", {"split_parts": parts})

    dataset: dict[str, Any] = _reference("CrudeWebdataset")
    if sample := energon_sample(members):
        dataset = {"sample_type": _reference(sample[0]), "field_map": sample[1]}
    _write_yaml(meta / "dataset.yaml", dataset)


def _reference(name: str) -> dict[str, str]:
    return {"__module__": "megatron.energon", "__class__": name}


def _write_yaml(path: Path, content: Any) -> None:
    path.write_text(ENERGON_HEAD + yaml.safe_dump(content, sort_keys=False), encoding="utf-8")
