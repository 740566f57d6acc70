"""Chooses the samples that stay: `decontaminate`, then `dedup`, then `top`."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.curation import Decontaminate, DedupColumn, Top
from shardwright.config.dataset import Dataset
from shardwright.core.recipes import Samples
from shardwright.core.samples.hashing import Hashes
from shardwright.index import choose
from shardwright.index.cosines import Floats, SampleMatches, Vectors, closest
from shardwright.index.near import near_duplicates

DROPPED = -1
SplitIds = NDArray[np.int16]
"""The number of each sample's split, or DROPPED."""


class Columns(Protocol):
    """A dataset's values, with one row a sample."""

    def keys(self, samples: Samples) -> pa.Array: ...

    def hashes(self, column: str) -> Hashes:
        """Return each sample's hash, which is zero for a null."""

    def scores(self, column: str) -> Floats:
        """Return each sample's number, which is NaN for a null."""

    def vectors(self, column: str) -> tuple[Vectors, NDArray[np.bool_]]:
        """Return each sample's vector, and a mask of those that can be compared."""


class Matched(NamedTuple):
    """Samples that are left out for being like others."""

    kind: Literal["repeated key", "contaminated", "same content", "near duplicate"]
    matches: SampleMatches
    dataset: str | None = None
    """Where the others are, if not in this one."""


class Outranked(NamedTuple):
    """Samples that `top` leaves out."""

    samples: Samples
    scores: Floats
    cut: float | None
    """The lowest score that was kept."""
    among: int


@dataclass(frozen=True)
class Curator:
    """Runs the stages of curation. Each marks the samples that it leaves out in `split_ids`."""

    dataset: Dataset
    split_ids: SplitIds
    columns: Columns
    threads: int = 1

    def decontaminate(
        self, settings: Decontaminate, tests: Mapping[str, Columns]
    ) -> Iterator[Matched]:
        for name, test in tests.items():
            if settings.near:
                ours, usable = self.columns.vectors(settings.column)
                theirs, wanted = test.vectors(settings.column)
                rows = np.flatnonzero(self._in_train() & usable)
                matches = closest(ours, rows, theirs, np.flatnonzero(wanted), settings.near)
            else:
                hashes = (side.hashes(settings.column) for side in (self.columns, test))
                matches = SampleMatches(*choose.found_in(np.flatnonzero(self._in_train()), *hashes))
            yield self._drop(Matched("contaminated", matches, name))

    def dedup_content(self, contents: Hashes) -> Matched:
        matches = SampleMatches(*choose.repeats(self._by_priority(None), contents))
        return self._drop(Matched("same content", matches))

    def dedup_column(self, settings: DedupColumn) -> Matched:
        samples = self._by_priority(settings.prefer)
        if not settings.near:
            hashes = self.columns.hashes(settings.column)
            matches = SampleMatches(*choose.repeats(samples[hashes[samples].any(axis=1)], hashes))
            return self._drop(Matched("same content", matches))
        vectors, usable = self.columns.vectors(settings.column)
        samples, seed = samples[usable[samples]], self.dataset.seed
        matches = near_duplicates(vectors, samples, settings.near, seed, self.threads)
        return self._drop(Matched("near duplicate", matches))

    def top(self, settings: Top) -> Outranked:
        samples = np.flatnonzero(self._in_train())
        scores = self.columns.scores(settings.column)[samples]
        ranked = np.sort(scores[~np.isnan(scores)])
        wanted = settings.count or math.ceil(Fraction(str(settings.share)) * len(samples))
        kept, cut = np.zeros(len(samples), bool), None
        if count := min(wanted, len(ranked)):
            cut = float(ranked[-count])
            kept, tied = scores > cut, np.flatnonzero(scores == cut)
            by_key = pc.sort_indices(self.columns.keys(samples[tied])).to_numpy()
            kept[tied[by_key[: count - kept.sum()]]] = True
        self.split_ids[samples[~kept]] = DROPPED
        return Outranked(samples[~kept], scores[~kept], cut, len(samples))

    def _in_train(self) -> NDArray[np.bool_]:
        splits = self.dataset.splits
        return np.isin(self.split_ids, [n for n, name in enumerate(splits) if name == "train"])

    def _by_priority(self, prefer: str | None) -> Samples:
        """Order the remaining samples. `train` is last, so nothing leaks from it to evaluation."""
        samples = np.flatnonzero(self.split_ids != DROPPED)
        if prefer:  # NaN sorts last
            samples = samples[np.argsort(-self.columns.scores(prefer)[samples], kind="stable")]
        in_train = self._in_train()[samples]
        return np.concatenate([samples[~in_train], samples[in_train]])

    def _drop(self, matched: Matched) -> Matched:
        self.split_ids[matched.matches.samples] = DROPPED
        return matched
