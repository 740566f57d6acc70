"""A recipe lists the runs of consecutive stored samples that make up a shard."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Samples = NDArray[np.int64]
"""Samples by their numbers: their places among all that the parts hold."""
RUN = np.dtype([("chunk", "<i4"), ("row", "<i4"), ("count", "<i4"), ("length", "<i8")])
"""`count` samples from `row` of a part's file, which take `length` bytes."""

PIECE_RUNS = 1 << 16
RECIPES = "recipes.bin"
"""All of a plan's recipes, end to end."""

Recipe = NDArray[Any]


def read_recipe(folder: Path, offset: int, runs: int) -> Recipe:
    with open(f"{folder}/{RECIPES}", "rb") as file:
        file.seek(offset)
        return np.frombuffer(file.read(runs * RUN.itemsize), RUN)


def joined(pieces: Iterable[Recipe]) -> Recipe:
    """Put recipes end to end in new memory. `np.concatenate` is slow for records."""
    runs = bytearray()
    for piece in pieces:
        runs += piece.tobytes()
    return np.frombuffer(runs, RUN)


def coalesce(recipe: Recipe) -> Recipe:
    """Make one run of those that follow each other in a chunk, and return the shorter recipe.

    It overwrites the one given, which may take hundreds of megabytes.
    """
    done = 0
    for piece in in_pieces(recipe):
        start = max(done - 1, 0)  # the last run so far may go on in this piece
        runs = _coalesced(joined([recipe[start:done], piece]) if done else piece)
        done = start + len(runs)
        recipe[start:done] = runs
    return recipe[:done]


def in_pieces(recipe: Recipe) -> Iterator[Recipe]:
    return (recipe[start : start + PIECE_RUNS] for start in range(0, len(recipe), PIECE_RUNS))


def _coalesced(runs: Recipe) -> Recipe:
    row, chunk = runs["row"], runs["chunk"]
    follows = (row[1:] == row[:-1] + runs["count"][:-1]) & (chunk[1:] == chunk[:-1])
    if not follows.any():
        return runs
    heads = np.flatnonzero(np.concatenate([[True], ~follows]))
    longer = runs[heads]
    for name in ("count", "length"):
        longer[name] = np.add.reduceat(runs[name], heads)
    return longer


class Locator:
    """Finds samples in the parts' files, which are called chunks and numbered in input order."""

    def __init__(self, chunk_samples: Sequence[int]) -> None:
        self.starts = np.cumsum([0, *chunk_samples], dtype=np.int64)

    def runs(self, samples: Samples, lengths: ArrayLike) -> Recipe:
        """Make a recipe with a run for each sample."""
        chunks = np.searchsorted(self.starts, samples, side="right") - 1
        runs = np.empty(len(samples), RUN)
        runs["chunk"], runs["row"] = chunks, samples - self.starts[chunks]
        runs["count"], runs["length"] = 1, lengths
        return runs

    def samples(self, recipe: Recipe) -> Samples:
        return spans(self.starts[recipe["chunk"]] + recipe["row"], recipe["count"])


def expand(recipe: Recipe) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The chunk and the row of each of the recipe's samples, in order."""
    counts = recipe["count"].astype(np.int64)
    return np.repeat(recipe["chunk"].astype(np.int64), counts), spans(recipe["row"], counts)


def spans(starts: NDArray[Any], counts: NDArray[Any]) -> NDArray[np.int64]:
    """So many consecutive numbers from each start, end to end."""
    if (counts == 1).all():
        return starts.astype(np.int64, copy=False)
    numbers = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    numbers += np.arange(len(numbers))
    return numbers


def groups(values: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """Each distinct value, the smallest first, with the places where it stands."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    edges = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    distinct = [*ordered[:1].tolist(), *ordered[edges].tolist()]
    return zip(distinct, np.split(order, edges), strict=False)
