"""What must hold before a published folder is replaced. Standard library only."""

import os
from fnmatch import fnmatch
from pathlib import Path

from shardwright.base.errors import BuildError
from shardwright.base.files import stamps
from shardwright.result.last_build import published_files, read_receipt
from shardwright.result.manifest import FILE, find_manifest, is_intact, shard_entries

GENERATOR = '<meta name="generator" content="Shardwright">'
"""By this line a report vouches for a folder whose manifest is lost."""
LITTER = ("*/cache-*.arrow", "*.DS_Store")


def check_ours(result: Path, cache: Path) -> None:
    """Any one witness will do, since any one file may be what needs repair."""
    if not os.path.lexists(result):
        return
    report = result / "report.html"
    ours = result.is_dir() and (
        find_manifest(result) is not None
        or (report.is_file() and GENERATOR.encode() in report.read_bytes())
        or not any(result.iterdir())
        or set() < published_files(result).keys() <= read_receipt(cache).get("files", {}).keys()
    )
    if not ours:
        raise BuildError(
            f"{result} exists, and Shardwright did not make it, so it will not be replaced. "
            "Move it away, rename the dataset, or change `output_dir`."
        )


def check_not_shrinking(result: Path, cache: Path, written: int) -> None:
    manifest = find_manifest(result)
    if manifest is not None and is_intact(result):
        before = manifest["counts"]["written"]
    else:
        before = read_receipt(cache).get("written", 0) if result.exists() else 0
    if 2 * written < before:
        raise BuildError(
            f"The new dataset would have {written:,} samples, under half of the {before:,} in "
            f"{result}, which is left as it is. Are inputs missing, or is `limit_files` set? For "
            "a trial, use another dataset name. To shrink it, add `--config allow_shrink=true`."
        )


def foreign_files(result: Path, cache: Path, staged: Path) -> list[str]:
    """The files in the published folder that somebody else put there."""
    ours = {FILE, *read_receipt(cache).get("files", {})}
    if (manifest := find_manifest(result)) and is_intact(result):
        ours |= {entry["file"] for entry in shard_entries(manifest) + manifest["files"]}
    present = [name for name in stamps(result) if not any(fnmatch(name, n) for n in LITTER)]
    if ours == {FILE}:  # both lists are lost, so go by what the new dataset has at its top
        return [name for name in present if not (staged / name.partition("/")[0]).exists()]
    return [name for name in present if name not in ours]
