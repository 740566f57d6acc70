"""Counts the samples and tokens that are left: in each split, and from each dataset of a mix."""

from collections import defaultdict
from collections.abc import Iterable

import pyarrow.compute as pc

from shardwright.config.upstream import Upstream
from shardwright.core.parts.writer import TOKENS, counts_tokens
from shardwright.index.selection import SampleIndex
from shardwright.storage.inputs.upstream import train_amount
from shardwright.storage.result.manifest import Share, read_manifest


def amounts(index: SampleIndex, split: str, parts: Iterable[int] | None = None) -> dict[str, int]:
    """Return the `samples` of a split, and its `tokens` if ids are stored."""
    wanted = {"tokens": TOKENS} if counts_tokens(index.output) else {}
    found = dict.fromkeys(["samples", *wanted], 0)
    for batch in index.kept(split, parts, **wanted):
        found["samples"] += len(batch)
        if wanted:
            found["tokens"] += pc.sum(batch["tokens"], min_count=0).as_py()
    return found


def tokens_by_split(index: SampleIndex) -> dict[str, int]:
    if not counts_tokens(index.output):
        return {}
    return {split: amounts(index, split)["tokens"] for split in index.splits}


def parts_by_dataset(index: SampleIndex) -> dict[str, list[int]]:
    parts = defaultdict(list)
    for number, item in enumerate(index.build.listing.inputs):
        assert item.upstream
        parts[item.upstream["dataset"]].append(number)
    return parts


def mix_shares(index: SampleIndex) -> dict[str, Share]:
    """Return what each dataset gives to `train`, if the source is a mix."""
    dataset = index.build.dataset
    if not (isinstance(dataset.source, Upstream) and dataset.source.mixes):
        return {}
    parts, shares = parts_by_dataset(index), {}
    for name, weight in dataset.source.weights.items():
        given = amounts(index, "train", parts[name])
        theirs = read_manifest(index.build.config.result_of(name))
        unit = "tokens" if "tokens" in given and train_amount(theirs, "tokens") else "samples"
        repeats = round(given[unit] / (train_amount(theirs, unit) or 1), 4)
        shares[name] = Share(weight=weight, samples=given["samples"], repeats=repeats)
        if "tokens" in given:
            shares[name]["tokens"] = given["tokens"]
    return shares
