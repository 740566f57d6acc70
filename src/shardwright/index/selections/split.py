"""`split`: moves shares of `train` to other splits.

Each sample has a draw, a seeded hash, and samples with one draw stay together. It is that of the
sample's `group`, or else of its key without the endings of pieces and copies. Samples that load one
file all take the draw of the first of them.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.recipes import Samples
from shardwright.core.samples.columns import KEY
from shardwright.core.samples.equality import blanks_as_nulls, composed, without_point
from shardwright.core.samples.families import family_keys
from shardwright.core.samples.hashing import Hashes, below_one, hash_texts, seeded, uniform
from shardwright.index.columns import LOADED, Column
from shardwright.index.selection import SampleIndex, Selection

SHARING = """
    SELECT sample, min(sample) OVER (PARTITION BY file) AS first
    FROM (SELECT sample, unnest(files) AS file FROM samples) QUALIFY sample != first
"""
# A group counts for the stratum of most of its samples. Its place is its middle, in a line-up of
# that stratum's groups. Each stratum draws a `shift` of up to half a sample, or all would round the
# same way. A stratum of one sample has none, so that `train` has its class.
STRATIFIED = """
    WITH cells AS (SELECT draw, stratum, shift, count(*) AS size FROM drawn GROUP BY ALL),
    groups AS (
        SELECT draw, stratum, shift, sum(size) OVER (PARTITION BY draw) AS size FROM cells
        QUALIFY row_number() OVER (PARTITION BY draw ORDER BY cells.size DESC, stratum) = 1
    ), places AS (
        SELECT draw, sum(size) OVER (PARTITION BY stratum) AS total,
            (sum(size) OVER (PARTITION BY stratum ORDER BY draw) - size / 2
                + if(total > 1, shift, 0)) / total AS place
        FROM groups
    )
    SELECT sample, place FROM drawn JOIN places USING (draw)
"""


class Split(Selection):
    def apply(self, index: SampleIndex) -> None:
        for samples, places in self._places(index):
            low = 0.0
            for name, share in self.dataset.shares.items():
                chosen = (low <= places) & (places < low + share)
                index.split_of[samples[chosen]] = index.number_of(name)
                low += share

    def _places(self, index: SampleIndex) -> Iterator[tuple[Samples, NDArray[np.float64]]]:
        """Yield the samples of `train`, each with a number from 0 to below 1."""
        assert self.dataset.split
        draws = self._draws(index, self._leaders(index))
        if not self.dataset.split.stratify:
            for batch in draws:
                yield batch["sample"].to_numpy(), below_one(batch["draw"].to_numpy())
            return
        index.database.run("CREATE TABLE drawn AS FROM draws", draws=draws)
        for batch in index.database.stream(STRATIFIED):
            yield batch["sample"].to_numpy(), batch["place"].to_numpy()
        index.database.run("DROP TABLE drawn")

    def _draws(self, index: SampleIndex, leaders: "_Leaders") -> Iterator[pa.RecordBatch]:
        """Yield `sample`, `draw`, and any `stratum` and `shift`. Dropped samples still lead."""
        assert self.dataset.split
        wanted: dict[str, Column] = {"key": KEY, **dict(self.dataset.split.criteria())}
        by_group = self.dataset.split.group not in (None, KEY)
        # What earlier datasets divided needs a new draw: all that had a low one is gone.
        seed = self.dataset.seed
        purpose = "split" + " again" * self.dataset.source.earlier_splits(by_group)
        for batch in index.columns.scan(wanted):
            samples, names = batch["sample"].to_numpy(), family_keys(batch["key"])
            if by_group:
                names = pc.coalesce(blanks_as_nulls(composed(without_point(batch["group"]))), names)
            draws = leaders.share(samples, seeded(hash_texts(names), seed, purpose))
            drawn = {"sample": samples, "draw": draws}
            if "stratify" in wanted:
                drawn["stratum"] = batch["stratify"]
                drawn["shift"] = uniform(hash_texts(batch["stratify"]), seed, "strata") - 0.5
            yield pa.record_batch(drawn).filter(index.split_of[samples] == index.number_of("train"))

    def _leaders(self, index: SampleIndex) -> "_Leaders":
        assert self.dataset.split
        pairs = [np.empty((2, 0), np.int64)]
        if self.dataset.source.templates and not self.dataset.split.group:
            batches = index.database.stream(SHARING, samples=index.columns.scan({"files": LOADED}))
            pairs += [np.stack([batch["sample"], batch["first"]]) for batch in batches]
        leaders = _Leaders(np.concatenate(pairs, axis=1))
        if leaders.most > max(100, len(index.columns) // 2):
            index.warnings.append(
                f"split: {leaders.most:,} samples stay on one side, as the files that they load "
                "link them. If they need not, set `split.group` to a column or to `__key__`."
            )
        return leaders


class _Leaders:
    """Knows for each linked sample the first of all that it is linked to, directly or not."""

    def __init__(self, pairs: NDArray[np.int64]) -> None:
        self._samples, places = np.unique(pairs, return_inverse=True)
        self._leader = np.arange(len(self._samples))
        self._draws = np.zeros(len(self._samples), np.uint64)
        ends = places.reshape(2, -1)
        while (ends[0] != ends[1]).any():
            np.minimum.at(self._leader, ends.max(axis=0), ends.min(axis=0))
            while (self._leader[self._leader] != self._leader).any():
                self._leader = self._leader[self._leader]
            ends = self._leader[ends]
        self.most = int(np.bincount(self._leader).max(initial=0))
        """How many samples the largest set has."""

    def share(self, samples: Samples, draws: Hashes) -> Hashes:
        """Give these consecutive samples their leaders' draws. All samples come here, in order."""
        if len(samples):
            own = slice(*np.searchsorted(self._samples, [samples[0], samples[-1] + 1]))
            rows = self._samples[own] - samples[0]
            self._draws[own] = draws[rows]
            draws[rows] = self._draws[self._leader[own]]
        return draws
