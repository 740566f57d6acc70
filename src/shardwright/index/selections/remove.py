"""`remove`: takes the samples that a file lists out of the dataset, and their copies too.

They get their reason first, but keep their places until `dedup` is done. So it decides as it would
without `remove`, and no duplicate takes a removed sample's place.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa

from shardwright.config.curation import Criterion, DedupColumn
from shardwright.core.errors import about
from shardwright.core.recipes import Samples
from shardwright.core.samples.columns import KEY
from shardwright.core.samples.families import family_keys
from shardwright.formats.table.values import ValueSet, read_values
from shardwright.index.criteria import check_criterion, with_embedded
from shardwright.index.selection import DROPPED, SampleIndex, Selection
from shardwright.index.selections.repeats import exactly_compared
from shardwright.util.words import counted

COPY = "removed: a copy of a listed sample"


class Remove(Selection):
    def check(self, schema: pa.Schema) -> None:
        assert self.dataset.remove
        with about("remove"):
            next(read_values(Path(self.dataset.remove.path), self.dataset.remove.column), None)

    def apply(self, index: SampleIndex) -> None:
        assert self.dataset.remove
        path, column = Path(self.dataset.remove.path), self.dataset.remove.column
        criterion, splits = Criterion(column, "value"), index.split_of.copy()
        before = splits != DROPPED
        with about("remove"):
            field = check_criterion(with_embedded(self.dataset, index.schema), criterion)
            listed = ValueSet(path, field)
        for batch in index.columns.scan({"value": criterion}):
            samples, values = batch["sample"].to_numpy(), batch["value"]
            found = listed.holds(values)
            if column == KEY and (families := family_keys(values)) is not values:
                found |= listed.holds(families)
            index.drop(
                samples[found & before[samples]], "filtered", f"removed: listed in {path.name}"
            )
        if not listed.count:
            index.warnings.append(f"remove: {path.name} lists nothing.")
        if unmatched := listed.unmatched():
            message = f"{{n}} <value matches|values match> no sample's '{column}'."
            index.warnings.append(f"remove: in {path.name}, {counted(message, unmatched)}")
        self._remove_copies(index, np.flatnonzero(before & (index.split_of == DROPPED)))
        index.removed = np.flatnonzero(index.split_of != splits)
        index.split_of = splits

    def _remove_copies(self, index: SampleIndex, removed: Samples) -> None:
        """Remove the samples that `dedup` takes for equal to a removed one."""
        dedup, compared = self.dataset.dedup, exactly_compared(self.dataset)
        if isinstance(dedup, DedupColumn) and dedup.minhash:
            compared = dedup.compared
        if compared is None or not len(removed):
            return
        query = "SELECT sample FROM kept WHERE value IN (SELECT value FROM removed)"
        gone = index.columns.take(removed, value=compared).to_batches()
        for batch in index.database.stream(query, kept=index.kept(value=compared), removed=gone):
            index.drop(batch["sample"], "filtered", COPY)


def remove_matches(index: SampleIndex, duplicates: Samples, matches: Samples) -> None:
    """Remove each sample that `dedup` kept in place of a removed one."""
    index.drop(np.unique(matches[np.isin(duplicates, index.removed)]), "filtered", COPY)


class FinishRemoval(Selection):
    def apply(self, index: SampleIndex) -> None:
        index.split_of[index.removed] = DROPPED
