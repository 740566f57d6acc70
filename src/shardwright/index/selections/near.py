"""`dedup` with `near`: drops samples whose vectors are close to that of a kept one."""

import numpy as np

from shardwright.config.curation import DedupColumn
from shardwright.core.recipes import Samples
from shardwright.core.samples.columns import KEY
from shardwright.index.selection import DROPPED, SampleIndex, Selection
from shardwright.index.selections.remove import remove_matches
from shardwright.index.selections.repeats import preferred, priority
from shardwright.index.vectors.cosines import rounded_down
from shardwright.index.vectors.mapped import map_vectors
from shardwright.index.vectors.near import near_duplicates


class NearDuplicates(Selection):
    curates = True

    def apply(self, index: SampleIndex) -> None:
        settings, threads = self.dataset.dedup, index.database.threads
        assert isinstance(settings, DedupColumn) and settings.near
        vectors, usable = map_vectors(index.columns, settings.compared, self.build.scratch)
        ranked = by_priority(index)
        samples, matches, cosines = near_duplicates(
            vectors, ranked[usable[ranked]], settings.near, self.dataset.seed, threads
        )
        if len(samples):
            keys = index.columns.take(matches, key=KEY)["key"]
            reason = "near duplicate: cosine ", rounded_down(cosines), " with ", keys
            details = index.match_details(matches, keys)
            index.drop(samples, "duplicate", *reason, cosine=cosines, **details)
            remove_matches(index, samples, matches)


def by_priority(index: SampleIndex) -> Samples:
    """Return the samples that are left, in the order in which `dedup` keeps them.

    Removed samples that were dropped for another reason too come last. There they displace none,
    but their near-copies are still found.
    """
    prefer = preferred(index.build.dataset)
    query = f"SELECT sample FROM kept ORDER BY {priority(index, prefer)}, sample"
    batches = index.database.stream(query, kept=index.kept(**prefer))
    gone = index.removed[index.split_of[index.removed] == DROPPED]
    return np.concatenate([*(batch[0].to_numpy() for batch in batches), gone])
