"""The dataset card: what `datasets` and the hub need to know, and then a page for people."""

import html
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import yaml

from shardwright.core.samples.columns import describe
from shardwright.formats.parquet.settings import Parquet
from shardwright.storage.result.manifest import Split
from shardwright.util.files import digest
from shardwright.util.words import inert, size_text

FILE = "README.md"


def text(name: str, settings: Parquet, fields: Sequence[pa.Field], splits: dict[str, Split]) -> str:
    # To `datasets`, a split without files is an error.
    filled = {split: entry for split, entry in splits.items() if entry["shards"]}
    metadata = yaml.safe_dump(_metadata(name, settings, filled), sort_keys=False)
    sizes = [
        [split, f"{entry['samples']:,}", f"{len(entry['shards']):,}", size_text(_bytes(entry))]
        for split, entry in filled.items()
    ]
    parts = [
        f"---\n{metadata}---",
        f"# {_plain(name)}",
        (settings.description or "").strip(),
        _table(["split", "rows", "files", "size"], sizes),
        _table(["column", "type"], [[field.name, describe(field)] for field in fields]),
        "Built with Shardwright. `manifest.json` says from what, and `dropped.parquet` lists each "
        "sample that was left out.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _metadata(name: str, settings: Parquet, splits: dict[str, Split]) -> dict[str, Any]:
    checksums = [[shard["sha256"] for shard in entry["shards"]] for entry in splits.values()]
    config = {
        "config_name": "default",
        # `datasets` names its cache after the card, and would otherwise serve an earlier build.
        "description": f"content {digest(checksums)}",
        "data_files": [
            {"split": split, "path": _paths(settings, split, entry)}
            for split, entry in splits.items()
        ],
    }
    counts = [
        {"name": split, "num_examples": entry["samples"], "num_bytes": _bytes(entry)}
        for split, entry in splits.items()
    ]
    return {
        "pretty_name": name,
        **({"license": settings.license} if settings.license else {}),
        "configs": [config],
        "dataset_info": {"splits": counts, "download_size": sum(map(_bytes, splits.values()))},
    }


def _paths(settings: Parquet, split: str, entry: Split) -> str | list[str]:
    """A split's files: a glob if their names are numbered, and so sort into the rows' order."""
    if settings.shard_names == "numbered":
        return f"{split}/*.parquet"
    return [shard["file"] for shard in entry["shards"]]


def _bytes(entry: Split) -> int:
    return sum(shard["bytes"] for shard in entry["shards"])


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *([_plain(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _plain(words: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    escaped = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", inert(" ".join(words.split())))
    return html.escape(escaped, quote=False)
