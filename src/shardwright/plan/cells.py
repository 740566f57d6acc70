"""Divides many vectors into cells by k-means, so that each is compared with a few cells only."""

import math

import numpy as np
from numpy.typing import NDArray

from shardwright.base.threads import in_order
from shardwright.plan.cosines import Vectors
from shardwright.plan.layout import Samples

PROBES = 8
TRAINING_POINTS, TRAINING_ROUNDS = 32, 6
"""The points are for each cell."""
AT_ONCE = 8192


def nearest_cells(
    vectors: Vectors, samples: Samples, draws: NDArray[np.uint64], threads: int
) -> NDArray[np.int32]:
    """For each sample the nearest cells, its own first. The lowest `draws` train the cells.

    Each call of faiss has one thread and a fixed share of the work, since its sums depend on both.
    """
    import faiss

    count = max(PROBES, round(2 * math.sqrt(len(samples))))
    chosen = samples[np.argsort(draws, kind="stable")[: count * TRAINING_POINTS]]
    faiss.omp_set_num_threads(1)
    means = faiss.Kmeans(
        vectors.shape[1], count, niter=TRAINING_ROUNDS, spherical=True, min_points_per_centroid=1
    )
    means.train(vectors[chosen])

    def nearest(start: int) -> NDArray[np.int32]:
        faiss.omp_set_num_threads(1)  # each thread has its own setting
        _, cells = means.index.search(vectors[samples[start : start + AT_ONCE]], PROBES)
        return cells.astype(np.int32)

    return np.concatenate(list(in_order(nearest, range(0, len(samples), AT_ONCE), threads)))
