"""Deals work out in shares that are about equal."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
RANK_BITS = 128
UNEVEN = 1.1
"""How much larger the largest share may become, for neighbours to stay together."""


def deal(
    items: Sequence[T], loads: Sequence[int], shares: int, ranks: Sequence[int] = ()
) -> list[list[T]]:
    """Deal the items out, the heaviest first.

    With `ranks`, they keep their order instead. Those whose ranks begin with the same bits then
    stay together, for as few bits as still give even shares.
    """
    dealt, heaviest = _deal_bundles(([number] for number in range(len(items))), loads, shares)
    if ranks:
        for bits in range(len(items).bit_length()):
            bundles = defaultdict(list)
            for number, rank in enumerate(ranks):
                bundles[rank >> (RANK_BITS - bits)].append(number)
            together, load = _deal_bundles(bundles.values(), loads, shares)
            if load <= UNEVEN * heaviest:
                dealt = together
                break
        dealt = [*map(sorted, dealt)]
    return [[items[number] for number in share] for share in dealt if share]


def _deal_bundles(
    bundles: Iterable[list[int]], loads: Sequence[int], shares: int
) -> tuple[list[list[int]], int]:
    """Give each bundle of items to the lightest share. Also return the load of the heaviest."""
    dealt: list[list[int]] = [[] for _ in range(min(shares, len(loads)))]
    heap = [(0, share) for share in range(len(dealt))]
    weighed = [(sum(loads[number] for number in bundle), bundle) for bundle in bundles]
    for weight, bundle in sorted(weighed, key=lambda pair: -pair[0]):
        load, lightest = heap[0]
        dealt[lightest] += bundle
        heapq.heapreplace(heap, (load + weight, lightest))
    return dealt, max((load for load, _ in heap), default=0)
