"""Writes the reasons for what the planner left out, with the keys and figures behind them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.dataset import Dataset
from shardwright.core.parts.part import Part
from shardwright.index.criteria import OwnColumns, TestSet
from shardwright.index.curate import Matched, Outranked
from shardwright.index.dropped import MATCH, late_drops
from shardwright.index.planner import Plan
from shardwright.storage.result.manifest import Curation


class DropReasons:
    def __init__(
        self,
        dataset: Dataset,
        parts: Sequence[Part],
        positions: NDArray[np.int64],
        own: OwnColumns,
        tests: Mapping[str, TestSet],
    ) -> None:
        self._dataset, self._positions, self._own, self._tests = dataset, positions, own, tests
        self._inputs = pa.array([part.name for part in parts], pa.large_string())

    def drops(self, plan: Plan) -> list[pa.Table]:
        tables = [self._matched(found, plan) for found in plan.matched]
        if plan.outranked:
            tables.append(self._outranked(plan.outranked))
        return tables

    def _matched(self, found: Matched, plan: Plan) -> pa.Table:
        kind, (samples, others, cosines), name = found
        side = self._tests[name] if name else self._own
        details = {MATCH: pa.array(others)}
        if self._dataset.curates:
            if name:
                splits = self._tests[name].splits.take(side.owners(others))
            else:
                splits = pa.array(self._dataset.splits).take(plan.assigned[others])
            details |= {
                "match_dataset": pa.repeat(side.name, len(samples)),
                "match_split": splits,
                "match_key": side.keys(others),
            }
        if cosines is not None:
            details["cosine"] = pa.array(cosines)
            match = ["cosine ", pa.array(np.floor(cosines * 1e4) / 1e4), " with "]
            match += [details["match_key"], f" of {name}" if name else ""]
        elif name:
            match = ["equal to ", details["match_key"], f" of {name}"]
        else:
            inputs = self._inputs.take(side.owners(others))
            match = ["kept from ", inputs, " at ", pa.array(self._positions[others])]
        reasons = _joined(f"{kind}: ", *match)
        return late_drops(samples, "filtered" if name else "duplicate", reasons, details)

    def _outranked(self, found: Outranked) -> pa.Table:
        assert self._dataset.top is not None
        column, scores = self._dataset.top.column, pa.array(found.scores, from_pandas=True)
        score, cut = map(_short, (scores, pa.array([found.cut], pa.float64())))
        below = _joined(f"not in the top: {column} is ", score, f", and the cut is {cut[0]}")
        reasons = below.fill_null(f"no score: {column} is null or NaN")
        return late_drops(found.samples, "filtered", reasons, {"score": scores})


def summary(plan: Plan) -> Curation:
    """Summarise curation for the manifest."""
    chosen = (found for found in plan.matched if found.kind != "repeated key")
    curation = Curation(left_out=sum(len(found.matches.samples) for found in chosen))
    if top := plan.outranked:
        curation["left_out"] += len(top.samples)
        curation["top"] = {"among": top.among, "kept": top.among - len(top.samples), "cut": top.cut}
    return curation


def _short(numbers: pa.Array) -> pa.Array:
    """Format numbers without the digits that a float32 gained by being widened."""
    narrow = numbers.cast(pa.float32())
    return pc.if_else(
        pc.equal(narrow, numbers), narrow.cast(pa.string()), numbers.cast(pa.string())
    )


def _joined(*pieces: str | pa.Array) -> pa.Array:
    text = pa.large_string()
    texts = (pa.scalar(p, text) if isinstance(p, str) else p.cast(text) for p in (*pieces, ""))
    return pc.binary_join_element_wise(*texts)
