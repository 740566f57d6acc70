"""Other datasets of the config as inputs: which ones a dataset reads, and their shards."""

import glob
import math
import os
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, cast

from shardwright.config.dataset import Dataset
from shardwright.config.source import FileSource
from shardwright.config.top import Config
from shardwright.config.upstream import MOST_COPIES, Upstream
from shardwright.storage.inputs.input import File, Input, ShardUse, local_version
from shardwright.storage.result.manifest import Manifest, files_of
from shardwright.util.errors import BuildError
from shardwright.util.files import digest, read_json_object

SHARD_NAME = re.compile(r".+-[0-9a-f]{16}(-copy\d+)?")
"""The name that another dataset's shard has as an input."""


def datasets_read(config: Config, name: str) -> set[str]:
    """The datasets that this one names, or into whose results its globs lead, built or not."""
    dataset = config.datasets[name]
    by_split = [table.files for table in dataset.source.tables]
    if isinstance(dataset.source, FileSource):
        by_split.append(dataset.source.files)
    patterns = [pattern for files in by_split for some in files.values() for pattern in some]
    results = {other: config.result_of(other).resolve() for other in config.names}
    return set(dataset.upstream) | {
        other
        for other, result in results.items()
        if other != name and any(_leads_into(p, result) for p in patterns)
    }


def _leads_into(pattern: str, result: Path) -> bool:
    steps = Path(os.path.expanduser(pattern)).parts
    fixed = list(takewhile(lambda step: not glob.has_magic(step), steps))
    top, wild = Path(*fixed).resolve(), steps[len(fixed) :]
    beside = top == result.parent and len(wild) > 1
    return top.is_relative_to(result) or (beside and fnmatchcase(result.name, wild[0]))


def shard_inputs(config: Config, dataset: Dataset) -> list[Input]:
    """An input for each use of a shard: by split, then dataset, then copy, then shard."""
    source = dataset.source
    assert isinstance(source, Upstream)
    manifests = {name: _manifest(config.result_of(name)) for name in source.upstream}
    weights = _copies_for_budget(dataset, source, manifests) if dataset.budget else source.weights

    def of_split(split: str) -> Iterator[Input]:
        for name, manifest in manifests.items():
            weight = weights[name] if split == "train" else 1
            shards = manifest["splits"][split]["shards"] if split in manifest["splits"] else []
            folder = str(config.result_of(name))
            for copy in range(math.ceil(weight)):
                for shard in shards:
                    share = float(min(weight - copy, 1))
                    use = ShardUse(dataset=name, folder=folder, shard=shard, copy=copy, share=share)
                    yield _input(use, split, manifest["schema"])

    return [item for split in source.splits for item in islice(of_split(split), source.limit_files)]


def train_amount(manifest: Manifest, unit: str) -> int:
    """How many `samples` or `tokens` a result has in `train`."""
    amounts: Mapping[str, Any] = manifest["splits"].get("train", {})
    return amounts.get(unit, 0)


def _copies_for_budget(
    dataset: Dataset, source: Upstream, manifests: Mapping[str, Manifest]
) -> dict[str, float]:
    """How many whole copies of each dataset hold its share. The planner cuts the last one short,
    so that no part depends on the budget, or on the size of a dataset."""
    assert dataset.budget
    unit, copies = dataset.budget.unit, dict[str, float]()
    for name, target in dataset.budget.divided(source.weights).items():
        have = train_amount(manifests[name], unit)
        if not have:
            hint = " Give it the step `tokenize`, or count `samples`." if unit == "tokens" else ""
            raise BuildError(f"source.budget: '{name}' has no {unit} in `train`.{hint}")
        copies[name] = math.ceil(target / have / (1 - sum(dataset.shares.values())))
        if copies[name] > MOST_COPIES:
            raise BuildError(
                f"source.budget: the {have:,} {unit} of '{name}' would be repeated "
                f"{copies[name]:,} times, and {MOST_COPIES} is the most. Lower its weight, or the "
                "budget."
            )
    return copies


def _file(name: str, path: str) -> File:
    try:
        status = os.stat(path)
    except OSError:  # the job that reads it says so
        return File(name, path, 0, "")
    return File(name, path, status.st_size, local_version(path, status))


def _manifest(result: Path) -> Manifest:
    manifest = read_json_object(result / "manifest.json") or {}
    if "schema" not in manifest:
        raise BuildError(f"{result} is not built yet. Run `shardwright build {result.name}`.")
    return cast(Manifest, manifest)


def _input(use: ShardUse, split: str, schema: str) -> Input:
    """The input for one use of a shard.

    It is named by its content, so a shard that only got another number is not converted again.
    """
    shard = use["shard"]
    entries = files_of(shard)
    name = f"{use['dataset']}-{digest(shard['sha256'], shard.get('keys'))}"
    if use["copy"]:
        name += f"-copy{use['copy']}"
    paths = (os.path.join(use["folder"], entry["file"]) for entry in entries)
    files = tuple(_file(name, path) for path in paths)
    content = digest([entry["sha256"] for entry in entries], schema, round(use["share"], 12))
    return Input(name, split, files, content=content, upstream=use)
