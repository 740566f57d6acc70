"""Decides which samples share a shard. It takes them as a stream, and holds few of them."""

import hashlib
import math
import tempfile
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from shardwright.core.bounds import Bounds
from shardwright.core.recipes import RUN, Recipe, coalesce, joined
from shardwright.util.dealing import RANK_BITS

T = TypeVar("T")
LARGE_BYTES = 64_000_000
"""A piece of this size makes a good file by itself, and is not worth copying into a larger one."""
CLOSE_CALL = 0.02
"""An estimate, in shards, may be off by this much."""

Runs = Iterable[Recipe]
"""Samples in order, in blocks of any length, with a run for each sample."""
Place = tuple[int, ...]


class Shard(NamedTuple):
    recipe: Recipe
    place: Place = (0,)
    """Shards are put in the order of this, and then in that in which they were made."""


MERGED, REST = (1,), (2,)
"""The places of shards that hold several leaves' leftovers, and of the one that is not full."""


class Chunk(NamedTuple):
    """One file of a part."""

    part: int
    name: str
    """The input's."""
    samples: int
    full: bool
    """Whether it reached the bounds."""


class Filler:
    """Fills shards in the order given."""

    def __init__(self, bounds: Bounds, place: Place) -> None:
        self._bounds, self._place = bounds, place
        self._open = bytearray()
        """The runs of the shard that is being filled, which may take hundreds of megabytes."""

    @property
    def rest(self) -> Recipe:
        """What does not fill a shard."""
        return np.frombuffer(self._open, RUN)

    def fill(self, blocks: Runs) -> Iterator[Shard]:
        samples = size = 0
        for runs in blocks:
            ends, start = runs["length"].cumsum(), 0
            while start < len(runs):
                stop = self._bounds.stop(ends, start, samples, size)
                if stop > start:
                    self._open += runs[start:stop].tobytes()
                    samples += stop - start
                    size += ends.item(stop - 1) - (ends.item(start - 1) if start else 0)
                if stop < len(runs):
                    yield self._close()
                    samples = size = 0
                start = stop
        if samples and self._bounds.reached(samples, size):
            yield self._close()

    def _close(self) -> Shard:
        runs, self._open = self.rest, bytearray()
        return Shard(coalesce(runs), self._place)


def spread(blocks: Runs, samples: int, per_shard: int, factor: int) -> Iterator[Shard]:
    """Spread all samples over a multiple of `factor` shards that differ by at most one."""
    count = -(-samples // (per_shard * factor)) * factor
    if count > samples:
        yield Shard(_as_one(blocks), REST)
        return
    sizes = iter([samples // count + (number < samples % count) for number in range(count)])
    pending: list[Recipe] = []
    missing = next(sizes)
    for runs in blocks:
        while len(runs) >= missing > 0:
            yield Shard(_as_one([*pending, runs[:missing]]))
            pending, runs, missing = [], runs[missing:], next(sizes, 0)
        pending.append(runs)
        missing -= len(runs)


def gather(
    blocks: Runs, chunks: Sequence[Chunk], bounds: Bounds, large_too: bool, scratch: Path
) -> Iterator[Shard]:
    """Join small neighbouring pieces as far as the bounds allow, and keep their order.

    A piece is what comes from one chunk. The seams are closed in the order of a hash of the name
    that follows them, and not from the front. So a seam's fate depends on the pieces near it, and
    one more input changes a few shards.
    """
    ranks, sizes, samples_before, runs_before = [], [], [0], [0]
    with tempfile.TemporaryFile(dir=scratch) as file:
        for _, pieces in groupby(_by_chunk(blocks), lambda piece: chunks[piece[0]].part):
            for number, (chunk, own) in enumerate(pieces):
                recipe = _as_one(own)
                file.write(recipe.tobytes())
                ranks.append(rank(f"{chunks[chunk].name} {number}"))
                sizes.append(int(recipe["length"].sum()))
                samples_before.append(samples_before[-1] + int(recipe["count"].sum()))
                runs_before.append(runs_before[-1] + len(recipe))
        bytes_before = [0, *accumulate(sizes)]
        # The shards so far, as ranges of pieces that are known by either end.
        stops = {start: start + 1 for start in range(len(sizes))}
        starts = {stop: start for start, stop in stops.items()}
        for seam in sorted(range(1, len(sizes)), key=ranks.__getitem__):
            start, stop = starts[seam], stops[seam]
            samples = samples_before[stop] - samples_before[start]
            size = bytes_before[stop] - bytes_before[start]
            small = max(sizes[seam - 1], sizes[seam]) < LARGE_BYTES
            if (small or large_too) and bounds.allow(samples, size):
                del starts[seam], stops[seam]
                stops[start], starts[stop] = stop, start
        file.seek(0)
        for start, stop in stops.items():
            runs = runs_before[stop] - runs_before[start]
            yield Shard(np.frombuffer(file.read(runs * RUN.itemsize), RUN))


def rank(name: str) -> int:
    hashed = hashlib.sha256(name.encode(errors="surrogateescape")).digest()
    return int.from_bytes(hashed[: RANK_BITS // 8])


def windows(ranks: Sequence[int], size: int) -> list[int]:
    """Divide ascending ranks into windows of about `size`, and return where each starts.

    A window is a node of the tree that `merge_up` climbs, so one more rank changes only its own.
    """

    def starts(low: int, high: int) -> list[int]:
        if high - low <= size * 2**0.5 or ranks[low] == ranks[high - 1]:
            return [low]
        middle = _middle(ranks, low, high)
        return starts(low, middle) + starts(middle, high)

    return starts(0, len(ranks))


def _middle(ranks: Sequence[int], low: int, high: int) -> int:
    """Where the node of these ascending ranks branches."""
    bit = (ranks[low] ^ ranks[high - 1]).bit_length() - 1
    return bisect_left(ranks, ranks[high - 1] >> bit << bit, low, high)


def shards_by_first_leaf(
    ranks: Sequence[int], fills: NDArray[np.floating], ours: NDArray[np.bool_]
) -> Counter[int]:
    """Foresee the shards that `merge_up` fills from our leaves alone, by their nodes' first leaves.

    `fills` estimate each leaf's samples, in shards. Nothing is foreseen that depends on a leaf
    that fills a shard itself, or on a node that is too close to call.
    """
    counts: Counter[int] = Counter()

    def leftover(low: int, high: int) -> tuple[float, float]:
        """What a node passes up, or NaN if that is in doubt, and how much of its start is ours."""
        if high - low == 1 or not ours[low:high].any():
            total = float(fills[low:high].sum())
            if total > 1 - CLOSE_CALL:
                return math.nan, 0
            return total, total if ours[low] else 0
        middle = _middle(ranks, low, high)
        (left, our_left), (right, our_right) = leftover(low, middle), leftover(middle, high)
        total, own = left + right, our_left + (our_right if our_left == left else 0)
        if total < 1 - CLOSE_CALL:
            return total, own
        if own > 1 + CLOSE_CALL:
            counts[low] += 1
            return total - 1, own - 1
        return math.nan, 0

    leftover(0, len(ranks))
    return counts


def merge_up(
    leaves: Iterable[tuple[int, Runs]], chunks: Sequence[Chunk] | None, bounds: Bounds
) -> Iterator[Shard]:
    """Fill shards from each leaf's samples, then merge the leftovers up a binary tree.

    Leaves come in the order of their ranks, on whose bits the tree branches. So its shape owes
    nothing to history or to an input's place in the order. A node joins its children's leftovers,
    emits the shards that they fill, and passes the rest up. One more leaf changes one path only.

    With `chunks`, a leaf is an input in its own order, and its whole, full chunks stay as they are.
    """
    # Leftovers, each with the height of the node that joins it to the one before.
    stack: list[tuple[int, Recipe]] = []

    def join_up_to(height: float) -> Iterator[Shard]:
        while len(stack) > 1 and stack[-1][0] <= height:
            (above, left), (_, right) = stack[-2:]
            node = Filler(bounds, MERGED)
            yield from node.fill([left, right])
            stack[-2:] = [(above, node.rest)]

    last = 0
    for leaf, blocks in leaves:
        height, last = (leaf ^ last).bit_length(), leaf
        yield from join_up_to(height)
        if chunks is None:
            filler = Filler(bounds, (0,))
        else:
            loose = []
            for number, own in _by_chunk(blocks):
                chunk, runs = chunks[number], joined(own)
                if chunk.full and len(runs) == chunk.samples:
                    yield Shard(coalesce(runs), (0, chunk.part, 0))
                else:
                    loose.append(runs)
            blocks, filler = loose, Filler(bounds, (0, chunk.part, 1))
        yield from filler.fill(blocks)
        stack.append((height, filler.rest))
    yield from join_up_to(float("inf"))
    if stack and len(stack[0][1]):
        yield Shard(coalesce(stack[0][1]), REST)


def cut_where_it_changes(labels: NDArray[np.integer], runs: Recipe) -> Iterator[tuple[int, Recipe]]:
    """Yield each stretch of runs that share a label, with that label."""
    edges = [0, *((labels[1:] != labels[:-1]).nonzero()[0] + 1).tolist(), len(labels)]
    return ((int(labels[start]), runs[start:stop]) for start, stop in pairwise(edges) if stop)


def by_label(blocks: Iterable[tuple[int, T]]) -> Iterator[tuple[int, Iterator[T]]]:
    """Group consecutive blocks by their labels."""
    for label, own in groupby(blocks, lambda block: block[0]):
        yield label, (block for _, block in own)


def _by_chunk(blocks: Runs) -> Iterator[tuple[int, Runs]]:
    return by_label(one for runs in blocks for one in cut_where_it_changes(runs["chunk"], runs))


def _as_one(blocks: Runs) -> Recipe:
    """Join blocks into a recipe. Each is coalesced as it comes, so that few runs are held."""
    return coalesce(joined(coalesce(runs.copy()) for runs in blocks))
