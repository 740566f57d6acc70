"""`source.budget`: cuts each dataset of a mix to its share.

The inputs hold as many whole copies of a dataset as its share needs. Its samples are taken copy by
copy, in the order of a seeded hash, for as long as they fit.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.config.step import IDS
from shardwright.config.upstream import Upstream
from shardwright.core.parts.writer import TOKENS, counts_tokens
from shardwright.core.samples.columns import KEY
from shardwright.core.samples.families import family_keys
from shardwright.core.samples.hashing import hash_texts, seeded
from shardwright.index.amounts import amounts, parts_by_dataset
from shardwright.index.selection import SampleIndex, Selection
from shardwright.util.errors import BuildError

IN_ORDER = "SELECT sample, size FROM drawn ORDER BY copy, draw, sample"
TOLERANCE = 0.01


class WithinBudget(Selection):
    def apply(self, index: SampleIndex) -> None:
        source, budget = self.dataset.source, self.dataset.budget
        assert isinstance(source, Upstream) and budget
        if budget.tokens and not counts_tokens(index.output):
            raise BuildError(
                f"source.budget: the output does not store '{IDS}', so it has no tokens. Keep that "
                "column, or count `samples`."
            )
        parts, targets = parts_by_dataset(index), budget.divided(source.weights)
        have = {name: amounts(index, "train", parts[name]).get(budget.unit, 0) for name in targets}
        scarcest = min(targets, key=lambda name: have[name] / targets[name])
        scale = min(1, have[scarcest] / targets[scarcest])
        if not scale:
            raise BuildError(
                f"source.budget: nothing of '{scarcest}' is left in `train`. Take it out of `mix`, "
                "or loosen what filters it."
            )
        if scale < 1 - TOLERANCE:
            index.warnings.append(
                f"budget: only {have[scarcest]:,} {budget.unit} of {scarcest} are left, so every "
                f"share is cut to {scale:.1%}. Filter and dedup in the datasets that are mixed."
            )
        edges = np.round(np.cumsum([0, *targets.values()]) * scale).astype(np.int64)
        for (name, target), wanted in zip(targets.items(), np.diff(edges).tolist(), strict=True):
            missing = self._cut(index, name, parts[name], wanted)
            if missing > TOLERANCE * wanted or not wanted:
                share = f"{target * scale:,.1f}".removesuffix(".0")
                index.warnings.append(
                    f"budget: {name} gives {wanted - missing:,} of its {share} "
                    f"{budget.unit}, as no further sample fits. Raise the budget."
                )

    def _cut(self, index: SampleIndex, name: str, parts: list[int], room: int) -> int:
        """Filter the samples of one dataset that do not fit. Return the room that is left."""
        for batch in index.database.stream(IN_ORDER, drawn=self._draws(index, parts)):
            fits = fitting(batch["size"].to_numpy(), room)
            room -= int(batch["size"].to_numpy()[fits].sum())
            reason = f"over budget: beyond the share of {name}"
            index.drop(batch["sample"].filter(~fits), "filtered", reason)
        return room

    def _draws(self, index: SampleIndex, parts: list[int]) -> Iterator[pa.RecordBatch]:
        assert self.dataset.budget
        uses = (item.upstream for item in self.build.listing.inputs)
        copies = np.array([use["copy"] if use else 0 for use in uses])
        wanted = {"key": KEY} | ({"size": TOKENS} if self.dataset.budget.tokens else {})
        for batch in index.kept("train", parts, **wanted):
            samples = batch["sample"].to_numpy()
            sizes = batch["size"].to_numpy() if "size" in wanted else np.ones(len(batch))
            draws = seeded(hash_texts(family_keys(batch["key"])), self.dataset.seed, "budget")
            drawn = {"sample": samples, "size": sizes.astype(np.int64), "draw": draws}
            yield pa.record_batch(drawn | {"copy": copies[index.columns.owners(samples)]})


def fitting(sizes: NDArray[np.int64], room: int) -> NDArray[np.bool_]:
    """Take each size in turn that still fits, and return which those were."""
    fits = np.cumsum(sizes) <= room
    room -= int(sizes[fits].sum())
    for place in np.flatnonzero(~fits & (sizes <= room)).tolist():
        if sizes[place] <= room:
            fits[place] = True
            room -= int(sizes[place])
    return fits
