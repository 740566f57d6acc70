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
from shardwright.index.vectors.cosines import Vectors, blocks
from shardwright.util.threads import in_order

SKETCH = 128
"""The dimensions of a sketch."""
SCALE = 28
"""The standard deviation of a sketch's numbers, for which a byte has room."""
STRETCH = 1.5
"""Only one squared distance in 4,000 grows by more in a sketch."""
PROBES = 8
TRAINING_POINTS, TRAINING_ROUNDS = 64, 6
"""The points are for each cell."""
AT_ONCE, GRID = 8192, 4096


class SketchIndex:
    """An inverted index of sketches. It numbers samples by their place in `samples`."""

    def __init__(self, vectors: Vectors, samples: Samples, seed: int, threads: int) -> None:
        random = np.random.default_rng(seed % 2**64)
        signs = random.choice(np.array([-1, 1], np.float32), (vectors.shape[1], SKETCH))
        self._sketches = np.empty((len(samples), SKETCH), np.int8)
        in_file_order = np.argsort(samples)
        for own in np.array_split(in_file_order, -(-len(samples) // AT_ONCE)):
            projected = np.rint(vectors[samples[own]] * GRID) @ signs
            self._sketches[own] = np.rint(projected * (SCALE / GRID)).clip(-127, 127)
        self._nearest = _nearest_cells(self._sketches, random, threads)

    def candidates(
        self, queries: Samples, targets: Samples, threshold: float
    ) -> Iterator[tuple[Samples, Samples]]:
        """Yield groups of queries, each with the targets that may reach the threshold with one.

        A target is kept in its nearest cell, and a query probes several.
        """
        radius = SKETCH * (STRETCH * SCALE**2 * 2 * (1 - threshold) + 1)
        by_cell = dict(groups(self._nearest[targets, 0]))
        for cell, probes in groups(self._nearest[queries].ravel()):
            if cell in by_cell:
                yield from self._within(queries[probes // PROBES], targets[by_cell[cell]], radius)

    def _within(
        self, queries: Samples, targets: Samples, radius: float
    ) -> Iterator[tuple[Samples, Samples]]:
        """Yield the queries and targets whose sketches are within `radius`, a squared distance."""
        ours, theirs = (self._sketches[side].astype(np.float32) for side in (queries, targets))
        our_halves, their_halves = (np.einsum("ij,ij->i", s, s) / 2 for s in (ours, theirs))
        everyone = np.arange(len(ours)), np.arange(len(theirs))
        for rows, columns, products in blocks(ours, everyone[0], theirs, everyone[1]):
            products -= their_halves[columns]
            found = np.flatnonzero(products >= our_halves[rows, None] - radius / 2)
            some, others = (
                queries[rows[found // len(columns)]],
                targets[columns[found % len(columns)]],
            )
            if (distinct := some != others).any():
                yield np.unique(some[distinct]), np.unique(others[distinct])


def _nearest_cells(
    sketches: NDArray[np.int8], random: np.random.Generator, threads: int
) -> NDArray[np.int32]:
    """Train k-means, and return the `PROBES` nearest cells of each sketch.

    Each call of faiss has one thread and a fixed share of the work: its sums depend on both.
    """
    import faiss

    count = max(PROBES, round(2 * math.sqrt(len(sketches))))
    training = sketches[random.permutation(len(sketches))[: count * TRAINING_POINTS]]
    middle = training.mean(axis=0).astype(np.float32)

    def centred(some: NDArray[np.int8]) -> Vectors:
        """Centre and normalise sketches, or what they share would crowd them into few cells."""
        faiss.omp_set_num_threads(1)  # each thread has its own setting
        points = some - middle
        faiss.normalize_L2(points)
        return points

    means = faiss.Kmeans(
        SKETCH, count, niter=TRAINING_ROUNDS, spherical=True, min_points_per_centroid=1
    )
    means.train(centred(training))

    def nearest(start: int) -> NDArray[np.int32]:
        _, cells = means.index.search(centred(sketches[start : start + AT_ONCE]), PROBES)
        return cells.astype(np.int32)

    return np.concatenate(list(in_order(nearest, range(0, len(sketches), AT_ONCE), threads)))
