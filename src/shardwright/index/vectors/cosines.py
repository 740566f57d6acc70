"""Compares vectors. Products in float32 only find candidates, and the true cosine decides, so
no outcome depends on how a library orders its sums."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.core.recipes import Samples

Vectors = NDArray[np.float32]
"""One row a sample, of length 1. They may be mapped from a file."""
Floats = NDArray[np.float64]
ROWS, COLUMNS = 2048, 1024
"""The shape of one block of products."""


class SampleMatches(NamedTuple):
    samples: Samples
    others: Samples
    """For each, the sample that it matches."""
    cosines: Floats


def rounded_down(cosines: Floats) -> Floats:
    """Shorten cosines for a reason. None is shown as higher than it is."""
    return np.floor(cosines * 1e4) / 1e4


def unit_rows(values: Floats) -> tuple[Vectors, NDArray[np.bool_]]:
    """Scale rows to length 1, and say which have a direction. The others become zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    usable = np.isfinite(lengths) & (lengths > 0)
    unit = np.zeros(values.shape, np.float32)
    np.divide(values, lengths[:, None], out=unit, where=usable[:, None], casting="same_kind")
    return unit, usable


def true_cosines(ours: Vectors, rows: Samples, theirs: Vectors, others: Samples) -> Floats:
    """Compute each pair's cosine in float64. Rounding lets parallel vectors reach 1."""
    cosines = np.empty(len(rows))
    for start in range(0, len(rows), COLUMNS):
        own = slice(start, start + COLUMNS)
        a, b = ours[rows[own]].astype(np.float64), theirs[others[own]].astype(np.float64)
        ab, aa, bb = (np.einsum("ij,ij->i", *pair) for pair in ((a, b), (a, a), (b, b)))
        cosines[own] = ab / np.sqrt(aa * bb)
    return cosines.round(12)


def close_pairs(
    vectors: Vectors, rows: Samples, others: Samples, threshold: float
) -> Iterator[NDArray[np.int64]]:
    """Yield the pairs that reach the threshold, in arrays of shape (2, pairs)."""
    slack = _slack(vectors)
    for own, theirs, products in blocks(vectors, rows, vectors, others):
        found = np.flatnonzero(products >= threshold - slack)
        pairs = np.stack([own[found // len(theirs)], theirs[found % len(theirs)]])
        close, distinct = products.ravel()[found] >= threshold + slack, pairs[0] != pairs[1]
        borderline = ~close & distinct
        a, b = pairs[:, borderline]
        close[borderline] = true_cosines(vectors, a, vectors, b) >= threshold
        yield pairs[:, close & distinct]


def closest(
    ours: Vectors, rows: Samples, theirs: Vectors, others: Samples, threshold: float
) -> SampleMatches:
    """Return the ascending rows that reach the threshold with any other, each with its closest
    one, or the first of those. Every pair is compared."""
    slack = _slack(ours)
    best, matches = np.zeros(len(ours)), np.full(len(ours), -1)
    for own, some, products in blocks(ours, rows, theirs, others):
        floor = np.maximum(products.max(axis=1) - slack, threshold) - slack
        row, column = np.divmod(np.flatnonzero(products >= floor[:, None]), len(some))
        cosines = true_cosines(ours, own[row], theirs, some[column])
        order = np.lexsort((-cosines, row))
        top = order[np.diff(row[order], prepend=-1) != 0]
        top = top[cosines[top] > best[own[row[top]]]]
        best[own[row[top]]], matches[own[row[top]]] = cosines[top], some[column[top]]
    found = np.flatnonzero(best >= threshold)
    return SampleMatches(found, matches[found], best[found])


def _slack(vectors: Vectors) -> float:
    """Return more than a product in float32 can be off by."""
    return (vectors.shape[1] + 8) * float(np.finfo(np.float32).eps)


def blocks(
    ours: Vectors, rows: Samples, theirs: Vectors, others: Samples
) -> Iterator[tuple[Samples, Samples, Vectors]]:
    """Yield some rows, some others and all their products, until every pair is covered."""
    for start in range(0, len(rows), ROWS):
        own = rows[start : start + ROWS]
        block = ours[own]
        for low in range(0, len(others), COLUMNS):
            some = others[low : low + COLUMNS]
            yield own, some, block @ theirs[some].T
