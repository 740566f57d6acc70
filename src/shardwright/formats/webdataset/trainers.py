"""The readers and trainers of the output `webdataset`. Each is offered if it finds its members."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from shardwright.formats.snippets import listing, literal, python_line, scheme_of, wildcard
from shardwright.util.media import image_format

# Both members are pickles, but each of NeMo's loaders looks for one extension only.
NEMO_MULTIMODAL_READS = "pickle"
NEMO_TEXT_READS = "pkl"
# These two pass over a sample whose image has another name, and say nothing.
OPEN_CLIP_READS = {"jpg", "jpeg", "png", "webp"}
GROUPVIT_READS = {"jpg", "jpeg", "png"}
PHOTOS = ("jpg", "jpeg")
"""The members that are made RGB. Any other image may be a mask, and keeps its mode."""
ENERGON_FOLDER = ".nv-meta"
ENERGON_HEAD = "# Written by Shardwright, and replaced whenever the dataset is.\n"
ENERGON_DECODES = {"jpg", "jpeg", "png", "webp"}


def loading_lines(folder: str, name: str, split: Mapping[str, Any]) -> dict[str, str]:
    here, members = f"{folder}/{name}", split["members"]
    lines = {
        "webdataset": _webdataset(folder, here, split),
        "wids": _wids(here),
    }
    if scheme_of(folder) in (None, "s3") and OPEN_CLIP_READS & {*members} and "txt" in members:
        lines["open_clip"] = _open_clip(folder, split)
    if scheme_of(folder):
        return lines
    lines["datasets"] = _datasets(here)  # in version 5.2, it fails on tars in S3
    if energon_sample(members):
        lines["Energon"] = _energon(folder, name)
    if GROUPVIT_READS & {*members} and "txt" in members:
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


def energon_sample(members: Sequence[str]) -> tuple[str, dict[str, str]] | None:
    """Energon's class for such samples, and the member behind each of its fields. It makes every
    image RGB, so samples with several, of which one may be a mask, get none."""
    match _images(members):
        case [image] if image in ENERGON_DECODES and "txt" in members:
            return "CaptioningSample", {"image": image, "caption": "txt"}
        case [image] if image in ENERGON_DECODES and "cls" in members:
            return "ImageClassificationSample", {"image": image, "label": "cls"}
        case [image] if image in ENERGON_DECODES and {*members} <= {image, "json"}:
            return "ImageSample", {"image": image}
        case [] if {*members} - {"json"} == {"txt"}:
            return "TextSample", {"text": "txt"}
    return None


def _images(members: Sequence[str]) -> list[str]:
    return [member for member in members if image_format(member.rpartition(".")[2])]


def _pattern(folder: str, split: Mapping[str, Any]) -> str:
    return re.sub(r"[{}\\]", r"\\\g<0>", folder) + f"/{split['pattern']}"


def _webdataset(folder: str, here: str, split: Mapping[str, Any]) -> str:
    """The line for `webdataset`. Without `empty_check=False`, a worker with no shard raises."""
    modules, shards, opener = ["webdataset"], literal(_pattern(folder, split)), None
    if "," in split["pattern"]:  # it lists every shard
        module, shards = listing(here, ".tar")
        modules.append(module)
    if scheme := scheme_of(folder):
        modules.append("fsspec")
        opener = (
            f"webdataset.gopen_schemes[{literal(scheme)}] = lambda url, *_: fsspec.open(url).open()"
        )
    data = (
        f"webdataset.WebDataset({shards}, shardshuffle=100, "
        "nodesplitter=webdataset.split_by_node, empty_check=False)"
    )
    images = _images(split["members"])
    handlers = ['"pil"'] if {*PHOTOS} & {*images} else []
    others = [member for member in images if member not in PHOTOS]
    if not others:
        return python_line(modules, f"{data}.decode({''.join(handlers)})", opener)
    # In two steps, as workers that are spawned cannot take a lambda.
    handlers.insert(0, f"webdataset.handle_extension({literal(' '.join(others))}, io.BytesIO)")
    opened = ", ".join(f"{literal(member)}: PIL.Image.open" for member in others)
    data += f".decode({', '.join(handlers)}).map_dict(**{{{opened}}})"
    return python_line([*modules, "io", "PIL.Image"], data, opener)


def _wids(here: str) -> str:
    """The line for wids, which reads local shards in place.

    Left to itself, wids copies each shard once and trusts the copy for as long as the path is
    the same. Shards behind a URL are a version's, and never change.
    """
    index = literal(f"{here}/shardindex.json")
    scheme = scheme_of(here)
    if not scheme:
        return python_line(["wids"], f"wids.ShardListDataset({index}, localname=str)")
    fetch = "lambda url, to: fsspec.url_to_fs(url)[0].get_file(url, to)"
    fetcher = f"wids.wids_dl.default_cmds[{literal(scheme)}] = {fetch}"
    return python_line(["wids", "fsspec"], f"wids.ShardListDataset({index})", fetcher)


def _datasets(here: str) -> str:
    files = wildcard(here, ".tar")
    whole = (
        f'datasets.load_dataset("webdataset", data_files={files}, split="train", streaming=True)'
    )
    place = 'int(os.getenv("RANK", 0)), int(os.getenv("WORLD_SIZE", 1))'
    data = f"datasets.distributed.split_dataset_by_node({whole}, {place})"
    return python_line(["datasets.distributed", "os"], data)


def _energon(folder: str, name: str) -> str:
    data = (
        f"energon.get_train_dataset({literal(folder)}, split_part={literal(name)}, "
        "batch_size=None, shuffle_buffer_size=100, max_samples_per_sequence=100, repeat=False, "
        "worker_config=energon.WorkerConfig.default_worker_config(num_workers=2))"
    )
    return python_line(["megatron.energon as energon"], f"energon.get_loader({data})")


def _open_clip(folder: str, split: Mapping[str, Any]) -> str:
    """The flags for open_clip, which finds `sizes.json` only on a disk."""
    shards, count = _pattern(folder, split), ""
    if scheme_of(folder):
        shards = f"pipe:aws s3 cp {shlex.quote(shards)} -"
        count = f" --train-num-samples {split['samples']}"
    return f"--dataset-type webdataset --train-data {shlex.quote(shards)}{count}"


def loading_line_for(shards: str) -> str:
    options = "shardshuffle=100, nodesplitter=webdataset.split_by_node, empty_check=False"
    return python_line(["webdataset"], f"webdataset.WebDataset({shards}, {options})")
