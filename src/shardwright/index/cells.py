"""Narrows down which of many vectors could be close, without holding them in memory.

Each gets a sketch, a random projection to a few bytes that roughly keeps distances, and k-means
divides the sketches into cells. Sketches are small whole numbers, whose sums are exact in any
order, so no outcome depends on the threads.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from shardwright.core.recipes import Samples, groups
from shardwright.index.cosines import Vectors, blocks
from shardwright.util.threads import in_order

SKETCH = 128
"""Its numbers."""
SCALE = 28
"""Their standard deviation, for which a byte has room."""
STRETCH = 1.5
"""Only one squared distance in 4,000 grows by more in a sketch."""
PROBES = 8
TRAINING_POINTS, TRAINING_ROUNDS = 64, 6
"""The points are for each cell."""
AT_ONCE, GRID = 8192, 4096


class Cells:
    """It knows samples by their places in the list that it was given."""

    def __init__(self, vectors: Vectors, samples: Samples, seed: int, threads: int) -> None:
        chance = np.random.default_rng(seed % 2**64)
        signs = chance.choice(np.array([-1, 1], np.float32), (vectors.shape[1], SKETCH))
        self._sketches = np.empty((len(samples), SKETCH), np.int8)
        in_file_order = np.argsort(samples)
        for own in np.array_split(in_file_order, -(-len(samples) // AT_ONCE)):
            projected = np.rint(vectors[samples[own]] * GRID) @ signs
            self._sketches[own] = np.rint(projected * (SCALE / GRID)).clip(-127, 127)
        self._nearest = _nearest_cells(self._sketches, chance, threads)

    def meetings(
        self, visitors: Samples, hosts: Samples, threshold: float
    ) -> Iterator[tuple[Samples, Samples]]:
        """Groups of visitors, each with the hosts that may reach the threshold with one of them.
        A host stays in its nearest cell, and a visitor goes to several."""
        reach = SKETCH * (STRETCH * SCALE**2 * 2 * (1 - threshold) + 1)
        living = dict(groups(self._nearest[hosts, 0]))
        for cell, visits in groups(self._nearest[visitors].ravel()):
            if cell in living:
                yield from self._within(visitors[visits // PROBES], hosts[living[cell]], reach)

    def _within(
        self, visitors: Samples, hosts: Samples, reach: float
    ) -> Iterator[tuple[Samples, Samples]]:
        """`reach` is a squared distance between sketches."""
        ours, theirs = (self._sketches[side].astype(np.float32) for side in (visitors, hosts))
        our_halves, their_halves = (np.einsum("ij,ij->i", s, s) / 2 for s in (ours, theirs))
        everyone = np.arange(len(ours)), np.arange(len(theirs))
        for rows, columns, products in blocks(ours, everyone[0], theirs, everyone[1]):
            products -= their_halves[columns]
            found = np.flatnonzero(products >= our_halves[rows, None] - reach / 2)
            some, others = (
                visitors[rows[found // len(columns)]],
                hosts[columns[found % len(columns)]],
            )
            if (distinct := some != others).any():
                yield np.unique(some[distinct]), np.unique(others[distinct])


def _nearest_cells(
    sketches: NDArray[np.int8], chance: np.random.Generator, threads: int
) -> NDArray[np.int32]:
    """Each call of faiss has one thread and a fixed share of the work: its sums depend on both."""
    import faiss

    count = max(PROBES, round(2 * math.sqrt(len(sketches))))
    training = sketches[chance.permutation(len(sketches))[: count * TRAINING_POINTS]]
    middle = training.mean(axis=0).astype(np.float32)

    def centred(some: NDArray[np.int8]) -> Vectors:
        """What all vectors of a model share would crowd them into a few cells."""
        faiss.omp_set_num_threads(1)  # each thread has its own setting
        faiss.normalize_L2(points := some - middle)
        return points

    means = faiss.Kmeans(
        SKETCH, count, niter=TRAINING_ROUNDS, spherical=True, min_points_per_centroid=1
    )
    means.train(centred(training))

    def nearest(start: int) -> NDArray[np.int32]:
        _, cells = means.index.search(centred(sketches[start : start + AT_ONCE]), PROBES)
        return cells.astype(np.int32)

    return np.concatenate(list(in_order(nearest, range(0, len(sketches), AT_ONCE), threads)))
