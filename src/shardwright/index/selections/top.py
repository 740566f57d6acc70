"""`top`: keeps the samples of `train` with the highest scores."""

import math
from fractions import Fraction

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.curation import Criterion
from shardwright.core.samples.columns import KEY
from shardwright.index.selection import SampleIndex, Selection

RANKED = "SELECT sample, score FROM kept ORDER BY score DESC NULLS LAST, key"


class Top(Selection):
    curates = True

    def apply(self, index: SampleIndex) -> None:
        assert self.dataset.top
        settings, among = self.dataset.top, index.count("train")
        wanted = settings.count or math.ceil(Fraction(str(settings.share)) * among)
        kept = index.kept("train", score=Criterion(settings.column, "score"), key=KEY)
        count, cut = 0, None
        for batch in index.database.stream(RANKED, kept=kept):
            scored = len(batch) - batch["score"].null_count
            best = min(wanted - count, scored)
            if best:
                count, cut = count + best, batch["score"][best - 1].as_py()
            below = batch[best:scored]
            start, scores = f"not in the top: {settings.column} is ", below["score"]
            end = f", and the cut is {_short([cut])[0]}"
            index.drop(below["sample"], "filtered", start, _short(scores), end, score=scores)
            index.drop(
                batch["sample"][scored:], "filtered", f"no score: {settings.column} is null or NaN"
            )
        index.cut = {"among": among, "kept": count, "cut": cut}


def _short(values: pa.Array | list[float | None]) -> pa.Array:
    """Format numbers without the digits that a float32 gained by being widened."""
    numbers = pa.array(values, pa.float64())
    narrow = numbers.cast(pa.float32())
    return pc.if_else(
        pc.equal(narrow, numbers), narrow.cast(pa.string()), numbers.cast(pa.string())
    )
