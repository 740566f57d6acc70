"""Chooses each sample's split, and finds the duplicates."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from shardwright.core.recipes import Samples
from shardwright.core.samples.hashing import Hashes, seeded, uniform


def shares(
    keys: Hashes, seed: int, wanted: Mapping[str, float], earlier: int
) -> dict[str, NDArray[np.bool_]]:
    """Return a mask for each split of the keys in its share. Only a key's own hash decides.

    Keys that were divided `earlier` times need a new draw: those with a low one are gone.
    """
    point = uniform(keys, seed, "split" + " again" * earlier)
    masks, low = {}, 0.0
    for name, share in wanted.items():
        masks[name] = (low <= point) & (point < low + share)
        low += share
    return masks


def shuffled(samples: Samples, keys: Hashes, seed: int) -> Samples:
    """Return the samples in an order that depends only on their keys and the seed."""
    return samples[np.argsort(seeded(keys[samples], seed, "shuffle"), kind="stable")]


def repeats(samples: Samples, hashes: Hashes) -> tuple[Samples, Samples]:
    """Return the samples that repeat an earlier one's hash, and for each the first with it."""
    # Sorting one word of values is far quicker than ordering by two, and clears nearly all.
    words = hashes[samples, 0]
    ordered = np.sort(words)
    common = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(common):
        return samples[:0], samples[:0]
    candidates = samples[common[np.searchsorted(common, words) % len(common)] == words]
    candidates = candidates[np.lexsort(hashes[candidates].T)]
    first = np.ones(len(candidates), bool)
    first[1:] = (hashes[candidates[1:]] != hashes[candidates[:-1]]).any(axis=1)
    originals = candidates[first][np.cumsum(first) - 1]
    return candidates[~first], originals[~first]


def found_in(samples: Samples, ours: Hashes, theirs: Hashes) -> tuple[Samples, Samples]:
    """Return the samples whose hash is among `theirs`, and for each its first row there.

    A hash of zero is a null, which equals nothing.
    """
    rows = np.concatenate([np.flatnonzero(theirs.any(axis=1)), samples + len(theirs)])
    later, first = repeats(rows, np.concatenate([theirs, ours]))
    across = (later >= len(theirs)) & (first < len(theirs))
    return later[across] - len(theirs), first[across]
