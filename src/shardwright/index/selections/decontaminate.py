"""`decontaminate`: filters the samples of `train` that match a sample of a test set."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from shardwright.config.curation import Decontaminate
from shardwright.core.errors import about
from shardwright.core.samples.columns import KEY, describe, empty_batch, with_bookkeeping
from shardwright.core.samples.equality import comparable_across
from shardwright.core.samples.fields import FROM_JSON, find
from shardwright.index.columns import TestSet
from shardwright.index.criteria import check_criterion, with_embedded
from shardwright.index.selection import SampleIndex, Selection
from shardwright.index.vectors.cosines import closest, rounded_down
from shardwright.index.vectors.mapped import map_vectors
from shardwright.util.errors import BuildError

EQUAL = """
    SELECT kept.sample, match, key FROM kept JOIN (
        SELECT value, min(sample) AS match, arg_min(key, sample) AS key FROM tests GROUP BY value
    ) USING (value)
"""


class Contamination(Selection):
    """What the ways to match a test set share."""

    curates = True

    @property
    def settings(self) -> Decontaminate:
        assert self.dataset.decontaminate
        return self.dataset.decontaminate

    @cached_property
    def tests(self) -> list[TestSet]:
        return [TestSet(self.build, name) for name in self.settings.against]

    def check(self, schema: pa.Schema) -> None:
        schema, compared = with_embedded(self.dataset, schema), self.settings.compared
        ours = check_criterion(schema, compared)
        for test in self.tests:
            with about(f"decontaminate.column, in the dataset '{test.name}'"):
                if "." not in ours.name and ours.name not in (KEY, *test.schema.names):
                    raise BuildError(
                        f"there is no column '{ours.name}', but {', '.join(test.schema.names)}. "
                        f"Give one that name there, with the step `rename: {{OLD: {ours.name}}}`."
                    )
                both = schema, with_bookkeeping(test.schema)
                theirs = check_criterion(both[1], compared)
                if compared.kind == "shared_hash" and not _can_be_equal(ours.name, both):
                    raise BuildError(
                        f"'{ours.name}' is {describe(theirs)}, but {describe(ours)} in "
                        f"'{self.build.name}', so no values would be equal. Give both one type "
                        "with the step `cast` or `python`."
                    )

    @staticmethod
    def match_details(test: TestSet, matches: ArrayLike, keys: pa.Array) -> Mapping[str, Any]:
        numbers = np.asarray(matches, np.int64)
        splits = test.splits.take(test.owners(numbers))
        return {
            "match": numbers,
            "match_dataset": test.name,
            "match_split": splits,
            "match_key": keys,
        }


class EqualToTests(Contamination):
    def apply(self, index: SampleIndex) -> None:
        value = self.settings.compared
        for test in self.tests:
            kept, tests = index.kept("train", value=value), test.scan({"value": value, "key": KEY})
            for batch in index.database.stream(EQUAL, kept=kept, tests=tests):
                reason = "contaminated: equal to ", batch["key"], f" of {test.name}"
                details = self.match_details(test, batch["match"], batch["key"])
                index.drop(batch["sample"], "filtered", *reason, **details)


class NearToTests(Contamination):
    def apply(self, index: SampleIndex) -> None:
        criterion, scratch = self.settings.compared, self.build.scratch
        assert self.settings.near
        ours, usable = map_vectors(index.columns, criterion, scratch)
        for test in self.tests:
            theirs, wanted = map_vectors(test, criterion, scratch)
            if not wanted.any() or ours.shape[1] not in (0, theirs.shape[1]):
                held = f"vectors of {theirs.shape[1]:,} numbers" if wanted.any() else "no vector"
                raise BuildError(
                    f"decontaminate: '{criterion.column}' holds {held} in '{test.name}', and "
                    f"vectors of {ours.shape[1]:,} numbers in '{self.build.name}'. Make both with "
                    "one model."
                )
            rows = np.flatnonzero((index.split_of == index.number_of("train")) & usable)
            samples, matches, cosines = closest(
                ours, rows, theirs, np.flatnonzero(wanted), self.settings.near
            )
            if len(samples):
                keys = test.take(matches, key=KEY)["key"]
                reason = "contaminated: cosine ", rounded_down(cosines), " with ", keys
                details = self.match_details(test, matches, keys)
                index.drop(
                    samples, "filtered", *reason, f" of {test.name}", cosine=cosines, **details
                )


def _can_be_equal(name: str, schemas: Iterable[pa.Schema]) -> bool:
    """Whether a column's types allow it. JSON may hold anything, but a struct is no plain text."""
    batches = [empty_batch(schema) for schema in schemas]
    found = [find(batch, name).field for batch in batches]
    nested = {pa.types.is_nested(field.type) for field in found if field.metadata != FROM_JSON}
    return len(nested) <= 1 and len({comparable_across(one, name).type for one in batches}) == 1
