"""The lines that load a dataset in its readers and trainers. Standard library only."""

import json
import re
import shlex
from collections.abc import Callable
from typing import Any

from shardwright.base.media import image_format
from shardwright.result.manifest import Manifest


def loading_lines(folder: str, manifest: Manifest) -> dict[str, str]:
    """Code by reader. The first is one line of Python that sets `data`."""
    filled = [name for name, split in manifest["splits"].items() if split["samples"]]
    split = "train" if "train" in filled else filled[0]
    lines = LINES[manifest["config"]["output"]["format"]]
    return lines(folder, split, manifest["splits"][split])


def _text(value: str) -> str:
    """A literal in Python, and in YAML too."""
    return json.dumps(value, ensure_ascii=False)


def _webdataset(folder: str, name: str, split: dict[str, Any]) -> dict[str, str]:
    here = f"{folder}/{name}"
    pattern = re.sub(r"[{}\\]", r"\\\g<0>", folder) + f"/{split['pattern']}"
    members = split["members"]
    has_image = any(image_format(member.rpartition(".")[2]) for member in members)
    decode = '.decode("pil")' if has_image else ".decode()"
    lines = {
        "webdataset": "import webdataset; "
        f"data = webdataset.WebDataset({_text(pattern)}, shardshuffle=100){decode}",
        "wids": f"import wids; data = wids.ShardListDataset({_text(f'{here}/shardindex.json')})",
        "datasets": 'import datasets; data = datasets.load_dataset("webdataset", '
        f'data_files={_text(f"{here}/*.tar")}, split="train", streaming=True)',
    }
    if has_image and "txt" in members:
        lines["open_clip"] = f"--dataset-type webdataset --train-data {shlex.quote(pattern)}"
        lines["GroupViT"] = (
            f"type: img_txt_pair\npath: {_text(here)}\n"
            f"prefix: {_text(split['pattern'].partition('/')[2])}\nlength: {split['samples']}"
        )
    if "pickle" in members:
        lines["NeMo multimodal"] = (
            f"data:\n  train:\n    dataset_path: [{_text(f'{here}/wdinfo.pkl')}]\n"
            f"  webdataset:\n    local_root_path: {_text(here)}"
        )
    if "pkl" in members:
        lines["NeMo text normalization"] = (
            "data:\n  train_ds:\n    use_tarred_dataset: true\n    data_path: unused\n"
            f"    tar_metadata_file: {_text(f'{here}/metadata.json')}"
        )
    return lines


def _huggingface(folder: str, name: str, split: dict[str, Any]) -> dict[str, str]:
    call = f"datasets.load_from_disk({_text(folder)})[{_text(name)}]"
    return {"datasets": f"import datasets; data = {call}"}


def _lance(folder: str, name: str, split: dict[str, Any]) -> dict[str, str]:
    call = f"lancedb.connect({_text(folder)}).open_table({_text(name)})"
    return {
        "lancedb": f"import lancedb; data = {call}",
        "lance": f"import lance; data = lance.dataset({_text(f'{folder}/{name}.lance')})",
    }


LINES: dict[str, Callable[[str, str, dict[str, Any]], dict[str, str]]] = {
    "webdataset": _webdataset,
    "huggingface": _huggingface,
    "lance": _lance,
}
