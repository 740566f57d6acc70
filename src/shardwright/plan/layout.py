"""Decides which samples share a shard. A sample is a number: its place in input order."""

import hashlib
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from shardwright.records.bounds import Bounds

Samples = NDArray[np.int64]
NONE: Samples = np.empty(0, np.int64)


@dataclass(frozen=True)
class Piece:
    """The samples that a split takes from one file of a part."""

    samples: Samples
    full: bool
    """Whether that is all of a file which reached the bounds."""


@dataclass
class Layout:
    shards: list[Samples] = field(default_factory=list)
    rest: Samples = field(default_factory=lambda: NONE)
    """What does not fill a shard."""


def cut(samples: Samples, lengths: NDArray[np.int64], bounds: Bounds) -> Layout:
    """Fill shards in the order given."""
    shards = [samples[start:stop] for start, stop in bounds.ranges(lengths[samples])]
    if shards and not bounds.reached(len(shards[-1]), int(lengths[shards[-1]].sum())):
        return Layout(shards[:-1], shards[-1])
    return Layout(shards)


def spread(samples: Samples, per_shard: int, factor: int) -> Layout:
    """A multiple of `factor` shards that differ by at most one sample and leave nothing out."""
    if len(samples) < factor:
        return Layout(rest=samples)
    count = -(-len(samples) // (per_shard * factor)) * factor
    return Layout(np.array_split(samples, count)) if count <= len(samples) else Layout(rest=samples)


def merge_up(
    inputs: Sequence[tuple[str, Sequence[Piece]]], lengths: NDArray[np.int64], bounds: Bounds
) -> Layout:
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
            leaves.append((int.from_bytes(hashlib.sha256(name.encode()).digest()[:16]), own.rest))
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
    return Layout(shards, rest)
