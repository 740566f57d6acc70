"""The readers and trainers of the output `webdataset`. Each is offered if it finds its members."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from shardwright.base.media import image_format
from shardwright.config.outputs.base import literal

# Both members are pickles, but each of NeMo's loaders looks for one extension only.
NEMO_MULTIMODAL_READS = "pickle"
NEMO_TEXT_READS = "pkl"


def loading_lines(folder: str, name: str, split: Mapping[str, Any]) -> dict[str, str]:
    here = f"{folder}/{name}"
    pattern = re.sub(r"[{}\\]", r"\\\g<0>", folder) + f"/{split['pattern']}"
    members = split["members"]
    has_image = any(image_format(member.rpartition(".")[2]) for member in members)
    decode = '.decode("pil")' if has_image else ".decode()"
    lines = {
        "webdataset": "import webdataset; "
        f"data = webdataset.WebDataset({literal(pattern)}, shardshuffle=100){decode}",
        "wids": f"import wids; data = wids.ShardListDataset({literal(f'{here}/shardindex.json')})",
        "datasets": 'import datasets; data = datasets.load_dataset("webdataset", '
        f'data_files={literal(f"{here}/*.tar")}, split="train", streaming=True)',
    }
    if has_image and "txt" in members:
        lines["open_clip"] = f"--dataset-type webdataset --train-data {shlex.quote(pattern)}"
        lines["GroupViT"] = (
            f"type: img_txt_pair\npath: {literal(here)}\n"
            f"prefix: {literal(split['pattern'].partition('/')[2])}\nlength: {split['samples']}"
        )
    if NEMO_MULTIMODAL_READS in members:
        lines["NeMo multimodal"] = (
            f"data:\n  train:\n    dataset_path: [{literal(f'{here}/wdinfo.pkl')}]\n"
            f"  webdataset:\n    local_root_path: {literal(here)}"
        )
    if NEMO_TEXT_READS in members:
        lines["NeMo text normalization"] = (
            "data:\n  train_ds:\n    use_tarred_dataset: true\n    data_path: unused\n"
            f"    tar_metadata_file: {literal(f'{here}/metadata.json')}"
        )
    return lines
