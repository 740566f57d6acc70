"""What is said about a finished dataset."""

from pathlib import Path
from typing import Any

from shardwright.config.components import output_named
from shardwright.storage.inputs.upstream import SHARD_NAME
from shardwright.storage.result.loading import ONE_GROUP, TRAINER, loading_lines
from shardwright.storage.result.manifest import (
    OUTCOMES,
    Manifest,
    Reason,
    groups_of,
    read_manifest,
    shard_entries,
    version_of,
)
from shardwright.storage.result.private import FULL_REPORT, with_details
from shardwright.util.words import one_line, plural, size_text


def place(drop: dict[str, Any]) -> str:
    """Where a row of `dropped.parquet` came from. A shard's checksum would tell nobody."""
    if SHARD_NAME.fullmatch(drop["input"]):
        return drop["key"]
    return drop["file"] or f"{drop['input']} at {drop['position']}"


def reason_line(reason: Reason) -> str:
    """One drop reason as a line, with its count and an example."""
    example, outcome = reason["examples"][0], reason["outcome"].replace("_", " ")
    return one_line(f"{reason['count']:,} {outcome}, like {place(example)}: {example['reason']}")


def mix_percentages(manifest: Manifest) -> dict[str, float]:
    """Each dataset's part of `train`: by any tokens, unless the budget is in samples."""
    shares = manifest.get("mix", {})
    amounts = {name: share.get("tokens", 0) for name, share in shares.items()}
    if not any(amounts.values()) or "samples" in manifest["config"]["source"].get("budget", {}):
        amounts = {name: share["samples"] for name, share in shares.items()}
    return {name: 100 * amount / (sum(amounts.values()) or 1) for name, amount in amounts.items()}


def _mix(manifest: Manifest) -> dict[str, str]:
    texts = {}
    for name, percent in mix_percentages(manifest).items():
        share = manifest["mix"][name]
        tokens = f", {plural(share['tokens'], 'token')}" if "tokens" in share else ""
        amounts = f"{plural(share['samples'], 'sample')}{tokens}"
        texts[name] = f"{percent:.1f}%, {amounts}, used {share['repeats']:.3g} times"
    return texts


def summarise(folder: Path, cache: Path, published_in: str | None = None) -> str:
    """The summary of the result in `folder`, with the whole reasons if `cache` still has them."""
    manifest = read_manifest(folder)
    full = with_details(cache, manifest)
    manifest = full or manifest
    counts = manifest["counts"]
    size = sum(entry["bytes"] for entry in shard_entries(manifest))
    outcomes = [f"{counts[name]:,} {name.replace('_', ' ')}" for name in OUTCOMES]
    lines = [
        f"{manifest['name']}: {folder} ({size_text(size)}), version {version_of(manifest)}",
        f"  {counts['read']:,} read = {' + '.join(outcomes)}",
        *(f"    {reason_line(reason)}" for reason in manifest["reasons"][:5]),
    ]
    output = output_named(manifest["config"]["output"]["format"])
    stored = sum(split["samples"] for split in manifest["splits"].values())
    noun = "sample" if stored == counts["written"] else "packed row"
    for name, split in manifest["splits"].items():
        shards = plural(len(split["shards"]), "shard")
        if groups := groups_of(split["shards"]):
            shards += f" of {plural(len(groups), 'group')}"
        lines.append(f"  {name}: {plural(split['samples'], noun)} in {shards}")
        notes = output.notes(str(folder), name, split) if split["samples"] else []
        if split.get("tokens"):
            notes = [plural(split["tokens"], "token"), *notes]
        if name == "train":
            notes += [f"from {other}: {text}" for other, text in _mix(manifest).items()]
        lines += [f"    {note}" for note in notes]
    lines += [f"  warning: {warning}" for warning in manifest["warnings"]]
    if full and (cache / FULL_REPORT).exists():
        lines.append(f"  full report, not for sharing: {cache / FULL_REPORT}")
    if published_in:
        lines.append(f"  published: {published_in}/{version_of(manifest)}")
    loading = loading_lines(str(folder), manifest)
    lines.append(f"  load it: {next(iter(loading.values()))}")
    if ONE_GROUP in loading:
        lines.append(f"  load one group: {loading[ONE_GROUP]}")
    if TRAINER in loading:
        lines.append(f"  train your `model` on it: {loading[TRAINER]}")
    return "\n".join(map(one_line, lines))
