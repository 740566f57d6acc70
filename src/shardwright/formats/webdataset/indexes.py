"""The index files that trainers read beside a split's tars."""

import pickle
from collections import Counter
from pathlib import Path

from shardwright.storage.result.manifest import ShardEntry
from shardwright.util.files import write_json


def write_split_indexes(folder: Path, name: str, shards: list[ShardEntry]) -> None:
    """Write the shard lists of open_clip, wids and NeMo from the manifest's entries."""
    sizes = {Path(shard["file"]).name: shard["samples"] for shard in shards}
    total = sum(sizes.values())
    write_json(folder / "sizes.json", sizes, indent=1)

    shardlist = [
        {"url": file, "nsamples": shard["samples"], "filesize": shard["bytes"]}
        for file, shard in zip(sizes, shards, strict=True)
    ]
    wids = {"__kind__": "wids-shard-index-v1", "wids_version": 1, "name": name}
    write_json(folder / "shardindex.json", wids | {"shardlist": shardlist}, indent=1)

    usual_size = Counter(sizes.values()).most_common(1)[0][0]
    wdinfo = {"tar_files": list(sizes), "chunk_size": usual_size, "total_key_count": total}
    (folder / "wdinfo.pkl").write_bytes(pickle.dumps(wdinfo, protocol=4))


def write_batch_index(folder: Path, pattern: str, shards: list[ShardEntry]) -> None:
    """Write the index of NeMo's text normalization, which spells braces in its own way."""
    metadata = {
        "num_batches": sum(shard["samples"] for shard in shards),
        "text_tar_filepaths": pattern.replace("{", "_OP_").replace("}", "_CL_"),
        "tar_files": [Path(shard["file"]).name for shard in shards],
    }
    write_json(folder / "metadata.json", metadata, indent=1)
