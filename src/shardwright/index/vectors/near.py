"""Finds near-duplicates: in order of priority, a sample stays unless it is close to one that did.

So a chain of small differences does not collapse into one sample, and each duplicate is close to
a sample that was kept.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from shardwright.core.recipes import Samples, groups
from shardwright.index.vectors.cells import SketchIndex
from shardwright.index.vectors.cosines import (
    ROWS,
    SampleMatches,
    Vectors,
    close_pairs,
    true_cosines,
)

EXACT_UP_TO = 50_000
"""Samples of which every pair is compared."""
MOST_PAIRS = 8_000_000
"""In memory at once. A thousand copies of one picture alone make half a million."""


def near_duplicates(
    vectors: Vectors, samples: Samples, threshold: float, seed: int, threads: int
) -> SampleMatches:
    """Return the near-duplicates among `samples`, which are in order of priority.

    A duplicate's match is the first kept sample that it is found close to.
    """
    index = SketchIndex(vectors, samples, seed, threads) if len(samples) > EXACT_UP_TO else None
    search = _Search(vectors, samples, threshold, index)
    search.decide(np.arange(len(samples)))
    ranks = np.flatnonzero(search.originals != search.kept)
    duplicates, originals = samples[ranks], samples[search.originals[ranks]]
    return SampleMatches(
        duplicates, originals, true_cosines(vectors, duplicates, vectors, originals)
    )


class _Search:
    """Decides which samples stay. It numbers them by their rank in the order of priority."""

    def __init__(
        self, vectors: Vectors, samples: Samples, threshold: float, index: SketchIndex | None
    ) -> None:
        self._vectors, self._samples, self._threshold = vectors, samples, threshold
        self._index = index
        self._ranks = np.zeros(len(vectors), np.int64)
        self._ranks[samples] = np.arange(len(samples))
        self.kept = len(samples)
        self.originals = np.full(len(samples), self.kept)
        """For each rank, that of its match, or `kept`."""

    def decide(self, ranks: Samples) -> None:
        """Decide about these ascending ranks, none of which is close to an earlier kept one."""
        if (pairs := self._few_pairs_among(ranks)) is not None:
            return self._choose(pairs)
        # What stays of the first half removes most copies in the second, before they make pairs.
        first, second = np.array_split(ranks, 2)
        self.decide(first)
        for earlier, later in self._pairs_between(self._staying(first), second):
            np.minimum.at(self.originals, later, earlier)
        self.decide(self._staying(second))

    def _staying(self, ranks: Samples) -> Samples:
        return ranks[self.originals[ranks] == self.kept]

    def _choose(self, pairs: NDArray[np.int64]) -> None:
        for earlier, own in groups(pairs[0]):
            if self.originals[earlier] == self.kept:
                self.originals[self._staying(pairs[1, own])] = earlier

    def _few_pairs_among(self, ranks: Samples) -> NDArray[np.int64] | None:
        """Return the close pairs among these ranks, or None if there are too many to hold."""
        found, count = [np.empty((2, 0), np.int64)], 0
        for pairs in self._pairs(self._candidates(ranks, ranks)):
            found.append(pairs)
            count += pairs.shape[1]
            if count > MOST_PAIRS:
                return None
        return np.concatenate(found, axis=1)

    def _pairs_between(self, some: Samples, others: Samples) -> Iterator[NDArray[np.int64]]:
        back = self._candidates(some, others) if self._index else ()
        return self._pairs(chain(self._candidates(others, some), back))

    def _candidates(self, queries: Samples, targets: Samples) -> Iterator[tuple[Samples, Samples]]:
        """Yield groups of queries, each with the targets to compare them with."""
        if self._index:
            yield from self._index.candidates(queries, targets, self._threshold)
            return
        for start in range(0, len(queries), ROWS):
            own = queries[start : start + ROWS]
            yield own, targets[targets < own[-1]]

    def _pairs(self, candidates: Iterator[tuple[Samples, Samples]]) -> Iterator[NDArray[np.int64]]:
        """Yield the close pairs among the candidates, each as its earlier and its later rank."""
        for queries, targets in candidates:
            some, others = self._samples[queries], self._samples[targets]
            for pairs in close_pairs(self._vectors, some, others, self._threshold):
                yield np.sort(self._ranks[pairs], axis=0)
