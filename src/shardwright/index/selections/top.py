"""`top`: keeps the samples of `train` with the highest scores."""

import math
from fractions import Fraction

import numpy as np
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
            if len(below):
                end = f", and the cut is {_short(pa.array([cut], scores.type))[0]}"
                floats = scores.cast(pa.float64(), safe=False)
                index.drop(below["sample"], "filtered", start, _short(scores), end, score=floats)
            index.drop(
                batch["sample"][scored:], "filtered", f"no score: {settings.column} is null or NaN"
            )
        index.cut = {"among": among, "kept": count, "cut": cut}


def _short(scores: pa.Array) -> pa.Array:
    """Format scores for a reason: floats to three digits, but none before the point is lost."""
    if pa.types.is_integer(scores.type):
        return scores.cast(pa.string())
    values = scores.to_numpy(zero_copy_only=False)
    magnitudes = np.floor(np.log10(np.abs(values).clip(1e-300)))
    digits = (2 - magnitudes).clip(0).astype(np.int32)
    return pc.round_binary(scores, digits).cast(pa.string())
