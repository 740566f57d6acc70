"""What differs between two manifests, in words."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from shardwright.storage.result.manifest import Manifest, ShardEntry, files_of
from shardwright.util.words import plural, size_text

NAMED = 20
"""How many changes of one kind get a line."""


def changes(old: Manifest, new: Manifest) -> Iterator[str]:
    """The lines that `shardwright diff` prints."""
    sections: dict[str, Callable[[Manifest], Mapping[str, str]]] = {
        "settings": lambda manifest: dict(_leaves(manifest["config"])),
        "made from": _provenance,
        "inputs": _inputs,
        "columns": lambda manifest: manifest["columns"],
        "counts": _counts,
    }
    for title, values_of in sections.items():
        lines = list(_compared(values_of(old), values_of(new)))
        if lines:
            yield title
            yield from (f"  {line}" for line in lines[:NAMED])
        if len(lines) > NAMED:
            yield f"  and {len(lines) - NAMED:,} more"
    yield "shards"
    for split in dict.fromkeys([*old["splits"], *new["splits"]]):
        before, now = shards_by_content(old, split), shards_by_content(new, split)
        added = [now[content] for content in now.keys() - before.keys()]
        size = size_text(sum(entry["bytes"] for shard in added for entry in files_of(shard)))
        same = len(now) - len(added)
        gone = len(before) - same
        yield f"  {split}: {same:,} the same, {len(added):,} new ({size}), {gone:,} gone"


def shards_by_content(manifest: Manifest, split: str) -> dict[tuple[str, ...], ShardEntry]:
    """A split's shards, by the checksums of their keys and files."""
    shards = manifest["splits"][split]["shards"] if split in manifest["splits"] else []
    return {(s.get("keys", ""), *(entry["sha256"] for entry in files_of(s))): s for s in shards}


def _compared(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name in dict.fromkeys([*old, *new]):
        if name not in old:
            yield f"+ {name}: {new[name]}"
        elif name not in new:
            yield f"- {name}: {old[name]}"
        elif old[name] != new[name]:
            yield f"~ {name}: {old[name]} -> {new[name]}"


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each setting's dotted path, and its value as JSON."""
    if value and isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}".lstrip("."))
    elif value and isinstance(value, list) and isinstance(value[0], dict):
        for number, item in enumerate(value):
            yield from _leaves(item, f"{path}[{number}]")
    else:
        yield path, json.dumps(value, ensure_ascii=False)


def _provenance(manifest: Manifest) -> dict[str, str]:
    found = {f"model {name}": revision for name, revision in manifest["models"].items()}
    if made_from := manifest.get("made_from"):
        found |= {f"dataset {name}": version for name, version in made_from["datasets"].items()}
        for one in (*made_from["tables"], *made_from["files"]):
            found[one["name"]] = f"{found.get(one['name'], '')} {one['sha256'][:12]}".strip()
    return found


def _inputs(manifest: Manifest) -> dict[str, str]:
    return {
        f"{i['path']} in {i['split']}": f"{plural(i['bytes'], 'byte')}, {i['read']:,} read"
        for i in manifest["inputs"]
    }


def _counts(manifest: Manifest) -> dict[str, str]:
    splits = {f"in {name}": split["samples"] for name, split in manifest["splits"].items()}
    return {name: f"{count:,}" for name, count in (manifest["counts"] | splits).items()}
