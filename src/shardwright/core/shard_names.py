"""The names of a split's shards: by their place, or by their content."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

CHECKSUM_DIGITS = 16


class ShardNames(NamedTuple):
    stems: list[str]
    """Each shard's name, without folder or extension."""
    pattern: str
    """All of them, in the braces that webdataset and shells expand."""


def numbered(count: int, before: str, digits: int = 6, after: str = "") -> ShardNames:
    stems = [f"{before}{number:0{digits}d}{after}" for number in range(count)]
    return ShardNames(stems, f"{before}{{{0:0{digits}d}..{count - 1:0{digits}d}}}{after}")


def by_content(checksums: Sequence[str], name: str, split: str) -> ShardNames:
    """Name shards by their checksums. Those without keys may be equal: the second ends in `-2`."""
    seen: Counter[str] = Counter()
    tags = []
    for checksum in checksums:
        tag = checksum[:CHECKSUM_DIGITS]
        seen[tag] += 1
        tags.append(tag if seen[tag] == 1 else f"{tag}-{seen[tag]}")
    before, listed = f"{name}-{split}-", ",".join(tags)
    pattern = before + (listed if len(tags) == 1 else f"{{{listed}}}")
    return ShardNames([before + tag for tag in tags], pattern)
