"""Cuts a run of samples into shards, by count and by bytes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Bounds:
    samples: int | None
    bytes: int | None
    """The most that the samples' lengths add up to."""

    def ranges(self, lengths: NDArray[np.int64]) -> Iterator[tuple[int, int]]:
        """Greedy (start, stop) ranges that cover `lengths`. All but the last are full."""
        ends = np.cumsum(lengths)
        start = 0
        while start < len(lengths):
            stop = self.stop(ends, start)
            yield start, stop
            start = stop

    def stop(self, ends: NDArray[np.int64], start: int, samples: int = 0, size: int = 0) -> int:
        """How far a shard that holds `samples` of `size` bytes can go on from `start`.

        `ends` is the running sum of the lengths. An empty shard takes one sample of any size.
        """
        stop = len(ends)
        if self.samples is not None:
            stop = min(stop, start + self.samples - samples)
        if self.bytes is not None:
            limit = (int(ends[start - 1]) if start else 0) + self.bytes - size
            stop = min(stop, int(ends.searchsorted(limit, side="right")))
        return max(stop, start if samples else start + 1)

    def allow(self, samples: int, size: int) -> bool:
        """Whether one shard may hold so much."""
        if self.samples is not None and samples > self.samples:
            return False
        return self.bytes is None or size <= self.bytes

    def share(self, samples: int, size: int) -> float:
        """How many shards so much would fill."""
        return max(samples / (self.samples or math.inf), size / (self.bytes or math.inf))

    def reached(self, samples: int, size: int) -> bool:
        """Whether no further sample could fit, however small."""
        return not self.allow(samples + 1, size + 1)
