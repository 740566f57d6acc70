"""Decides which samples share a shard. A sample is a number: its place in input order."""

import hashlib
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from shardwright.core.bounds import Bounds
from shardwright.core.recipes import Samples

NONE: Samples = np.empty(0, np.int64)
LARGE_BYTES = 64_000_000
"""A piece of this size makes a good file by itself, and is not worth copying into a larger one."""


@dataclass(frozen=True)
class Piece:
    """The samples that a split takes from one file of a part."""

    samples: Samples
    full: bool
    """Whether that is all of a file which reached the bounds."""


@dataclass
class ShardLayout:
    """The samples of each shard of one split."""

    shards: list[Samples] = field(default_factory=list)
    rest: Samples = field(default_factory=lambda: NONE)
    """What does not fill a shard."""


def cut(samples: Samples, lengths: NDArray[np.int64], bounds: Bounds) -> ShardLayout:
    """Fill shards in the order given."""
    shards = [samples[start:stop] for start, stop in bounds.ranges(lengths[samples])]
    if shards and not bounds.reached(len(shards[-1]), int(lengths[shards[-1]].sum())):
        return ShardLayout(shards[:-1], shards[-1])
    return ShardLayout(shards)


def spread(samples: Samples, per_shard: int, factor: int) -> ShardLayout:
    """Spread all samples over a multiple of `factor` shards that differ by at most one."""
    if len(samples) < factor:
        return ShardLayout(rest=samples)
    count = -(-len(samples) // (per_shard * factor)) * factor
    return (
        ShardLayout(np.array_split(samples, count))
        if count <= len(samples)
        else ShardLayout(rest=samples)
    )


def gather(
    inputs: Sequence[tuple[str, Sequence[Piece]]],
    lengths: NDArray[np.int64],
    bounds: Bounds,
    large_too: bool,
) -> ShardLayout:
    """Join small neighbouring pieces as far as the bounds allow, and keep their order.

    The seams are closed in the order of a hash of the name that follows them, and not from the
    front. So a seam's fate depends on the pieces near it, and one more input changes a few shards.
    """
    pieces = [piece.samples for _, own in inputs for piece in own]
    ranks = [_rank(f"{name} {number}") for name, own in inputs for number in range(len(own))]
    sizes = [int(lengths[piece].sum()) for piece in pieces]
    samples_before = [0, *accumulate(map(len, pieces))]
    bytes_before = [0, *accumulate(sizes)]
    # The shards so far, as ranges of pieces that are known by either end.
    stops = {start: start + 1 for start in range(len(pieces))}
    starts = {stop: start for start, stop in stops.items()}
    for seam in sorted(range(1, len(pieces)), key=ranks.__getitem__):
        start, stop = starts[seam], stops[seam]
        samples = samples_before[stop] - samples_before[start]
        size = bytes_before[stop] - bytes_before[start]
        small = max(sizes[seam - 1], sizes[seam]) < LARGE_BYTES
        if (small or large_too) and bounds.allow(samples, size):
            del starts[seam], stops[seam]
            stops[start], starts[stop] = stop, start
    return ShardLayout([np.concatenate(pieces[start:stop]) for start, stop in stops.items()])


def _rank(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode(errors="surrogateescape")).digest()[:16])


def merge_up(
    inputs: Sequence[tuple[str, Sequence[Piece]]], lengths: NDArray[np.int64], bounds: Bounds
) -> ShardLayout:
    """Keep each named input's full shards, then merge the leftovers up a binary tree.

    The tree branches on the bits of a hash of the name, so its shape owes nothing to history or
    to an input's place in the order. A node joins its children's leftovers, emits the shards
    that they fill, and passes the rest up. One more input therefore changes one path only.
    """
    shards: list[Samples] = []
    leaves = []
    for name, pieces in inputs:
        shards += [piece.samples for piece in pieces if piece.full]
        loose = np.concatenate([NONE, *(piece.samples for piece in pieces if not piece.full)])
        own = cut(loose, lengths, bounds)
        shards += own.shards
        if len(own.rest):
            leaves.append((_rank(name), own.rest))
    leaves.sort(key=lambda leaf: leaf[0])
    hashes = [value for value, _ in leaves]

    def leftover(low: int, high: int) -> Samples:
        if hashes[low] == hashes[high - 1]:  # one leaf, or equal names from two splits
            below = [samples for _, samples in leaves[low:high]]
        else:
            bit = (hashes[low] ^ hashes[high - 1]).bit_length() - 1
            middle = bisect_left(hashes, hashes[high - 1] >> bit << bit, low, high)
            below = [leftover(low, middle), leftover(middle, high)]
        node = cut(np.concatenate(below), lengths, bounds)
        shards.extend(node.shards)
        return node.rest

    rest = leftover(0, len(leaves)) if leaves else NONE
    return ShardLayout(shards, rest)
