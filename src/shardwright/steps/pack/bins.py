"""Bin packing: divides items among as few rows as it quickly can."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence

FULL_ENOUGH = 0.99

Rows = list[list[int]]
"""The numbers of the items in each row."""


def pack(sizes: Sequence[int], capacity: int) -> Rows:
    """Divide items with sizes from 1 to `capacity`. Rows, and the items of each, are in order."""
    rows = best_fit(sizes, capacity)
    if sum(sizes) < FULL_ENOUGH * capacity * (len(rows) - 1):
        rows = min(rows, least_slack(sizes, capacity), key=len)
    return sorted(map(sorted, rows))


def best_fit(sizes: Sequence[int], capacity: int) -> Rows:
    """Put each item, the longest first, into the row with the least room that takes it."""
    rows: Rows = []
    rooms: list[tuple[int, int]] = []
    for item in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        place = bisect_left(rooms, (sizes[item], 0))
        if place < len(rooms):
            room, row = rooms.pop(place)
        else:
            room, row = capacity, len(rows)
            rows.append([])
        rows[row].append(item)
        if room > sizes[item]:
            insort(rooms, (room - sizes[item], row))
    return rows


def least_slack(sizes: Sequence[int], capacity: int) -> Rows:
    """Start each row with the longest item, and add the set of others that fills it best.

    Best fit leaves gaps where all items are of a similar size, as nothing small is left for them.
    """
    items = sorted(range(len(sizes)), key=sizes.__getitem__)
    left = [sizes[item] for item in items]
    rows: Rows = []
    while items:
        row, room = [items.pop()], capacity - left.pop()
        for place in _fullest_subset(left, room, slack=capacity // 1000):
            row.append(items.pop(place))
            del left[place]
        rows.append(row)
    return rows


def _fullest_subset(sizes: list[int], room: int, slack: int) -> list[int]:
    """Return the places, last first, of ascending sizes whose sum comes closest to `room`."""
    sums, within = 1, (2 << room) - 1  # bit n is set if some of the items add up to n
    steps = []
    place = bisect_right(sizes, room) - 1
    while place >= 0 and sums.bit_length() <= room - slack:
        more = (sums | sums << sizes[place]) & within
        if more == sums:  # nor would any other item of this size add a sum
            place = bisect_left(sizes, sizes[place])
        else:
            steps.append((place, sums))
        sums, place = more, place - 1
    total, chosen = sums.bit_length() - 1, []
    for place, before in reversed(steps):
        if not before >> total & 1:
            chosen.append(place)
            total -= sizes[place]
    return chosen[::-1]
