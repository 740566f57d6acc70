"""Lists every sample that is not written, one input at a time, and adds up the reasons."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.dataset import Dataset
from shardwright.core.ledger import DROPS, PRIVATE, Outcome
from shardwright.core.parts.part import Part
from shardwright.core.recipes import Samples
from shardwright.core.samples.columns import KEY, PACKED, POSITION
from shardwright.storage.build import Build
from shardwright.storage.result.manifest import OUTCOMES, Reason
from shardwright.storage.result.summary import reason_line
from shardwright.util.errors import BuildError
from shardwright.util.words import counted, plural

LATE = pa.schema({"sample": pa.int64(), "outcome": pa.string(), "reason": pa.large_string()})
"""Samples that were stored and then left out, by their number in input order."""
DROPPED = pa.schema([("input", pa.string()), *DROPS, ("split", pa.string()), ("file", pa.string())])
PLACE = ["input", "split", "file"]
DETAILS = pa.schema(
    {
        "match_dataset": pa.string(),
        "match_split": pa.string(),
        "match_key": pa.string(),
        "cosine": pa.float64(),
        "score": pa.float64(),
    }
)
"""Further columns of both, in a dataset that curates."""
MATCH = "match"
"""A further column of late drops: the number of the other sample, in its own dataset."""
LATE_FILE = "late.arrow"
EXAMPLES = 3


def dropped_schema(dataset: Dataset) -> pa.Schema:
    return pa.schema([*DROPPED, *(DETAILS if dataset.curates else ())])


def late_drops(
    samples: Samples,
    outcome: Outcome,
    reasons: pa.Array | str,
    details: Mapping[str, pa.Array] | None = None,
) -> pa.Table:
    """Make a table of stored samples that are left out, with the columns of `LATE`."""
    if isinstance(reasons, str):
        reasons = pa.repeat(pa.scalar(reasons, pa.large_string()), len(samples))
    arrays = [samples, pa.repeat(outcome, len(samples)), reasons.cast(pa.large_string())]
    return pa.table(dict(zip(LATE.names, arrays, strict=True)) | dict(details or {}))


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """Concatenate tables of drops. A column that one lacks is null there."""
    return pa.concat_tables(tables, promote_options="default")


def drops_by_input(build: Build, parts: Sequence[Part], late: pa.Table) -> Iterator[pa.Table]:
    """Yield every drop with its whole reason, in input order and then by position."""
    late, schema = late.combine_chunks(), dropped_schema(build.dataset).append(PRIVATE)
    samples = late["sample"].to_numpy()
    order = np.argsort(samples)
    starts = np.cumsum([0, *(part.samples for part in parts)])
    edges = np.searchsorted(samples[order], starts)
    for number, part in enumerate(parts):
        tables = part.drops()
        own = order[edges[number] : edges[number + 1]]
        if len(own):
            tables.append(_locate(part, samples[own] - starts[number], late.take(own)))
        if tables:
            drops = joined([schema.empty_table().drop_columns(PLACE), *tables])
            drops = drops.sort_by([("position", "ascending"), ("key", "ascending")])
            name, split = (pa.repeat(text, len(drops)) for text in (part.name, part.split))
            files = pa.nulls(len(drops), pa.string())
            item = build.listing.inputs[number]
            if item.loose:
                names = pa.array([file.name for file in item.files])
                files = names.take(drops["position"])
            columns = dict(zip(drops.column_names, drops.columns, strict=True))
            columns |= {"input": name, "split": split, "file": files}
            yield pa.table(columns, schema=schema).combine_chunks()


def _locate(part: Part, rows: Samples, late: pa.Table) -> pa.Table:
    """Give late drops their keys and positions. A packed row lists each source sample in it."""
    index = part.index().take(rows).combine_chunks()
    arrays = [index[POSITION], index[KEY], late["outcome"], late["reason"].cast(pa.string())]
    drops = pa.table(arrays, schema=DROPS)
    # The planner's reasons hold only keys and figures. A decoder's may quote what it was given.
    drops = drops.append_column(PRIVATE, pc.equal(late["outcome"], "rejected"))
    for field in DETAILS:
        if field.name in late.column_names:
            drops = drops.append_column(field, late[field.name].cast(field.type))
    if PACKED not in index.column_names:
        return drops
    each = drops.take(pc.list_parent_indices(index[PACKED]))
    return each.set_column(0, DROPS.field("position"), pc.list_flatten(index[PACKED]))


def kinds_of(reasons: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return what stands before the first ": " of each reason."""
    return pc.list_element(pc.split_pattern(reasons, ": ", max_splits=1), 0)


def public(drops: pa.Table) -> pa.Table:
    """Make the rows of `dropped.parquet`, without the details that may quote a sample."""
    reasons = pc.if_else(drops[PRIVATE.name], kinds_of(drops["reason"]), drops["reason"])
    place = drops.schema.get_field_index("reason")
    return drops.set_column(place, "reason", reasons).drop_columns(PRIVATE.name)


def shortened(drops: pa.Table) -> pa.Table:
    """Return the rows whose reason `public` cuts short, with all of it."""
    cut = pc.and_(drops[PRIVATE.name], pc.match_substring(drops["reason"], ": "))
    return drops.filter(cut).drop_columns(PRIVATE.name)


class Tally:
    """Counts drops by outcome and by kind of reason, keeping the first few examples of each."""

    def __init__(self) -> None:
        self._reasons: dict[tuple[str, str], Reason] = {}
        self._public: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)

    def add(self, drops: pa.Table) -> None:
        kinds = kinds_of(drops["reason"])
        rows = pa.table({"outcome": drops["outcome"], "kind": kinds, "row": np.arange(len(drops))})
        groups = rows.group_by(["outcome", "kind"], use_threads=False).aggregate([("row", "list")])
        for outcome, kind, found in zip(
            *(groups[n] for n in ("outcome", "kind", "row_list")), strict=True
        ):
            blank = Reason(outcome=str(outcome), kind=str(kind), count=0, examples=[])
            reason = self._reasons.setdefault((str(outcome), str(kind)), blank)
            reason["count"] += len(found)
            if wanted := EXAMPLES - len(reason["examples"]):
                examples = drops.take(found.values[:wanted])
                reason["examples"] += examples.to_pylist()
                self._public[str(outcome), str(kind)] += public(examples).to_pylist()

    def public_reasons(self) -> list[Reason]:
        """Return `reasons`, with rows of `dropped.parquet` for examples."""
        return [r | {"examples": self._public[r["outcome"], r["kind"]]} for r in self.reasons()]

    def reasons(self) -> list[Reason]:
        """Return the kinds of reason, the commonest first."""
        return sorted(self._reasons.values(), key=lambda r: (-r["count"], r["outcome"], r["kind"]))

    def counts(self) -> dict[str, int]:
        return {
            outcome: sum(r["count"] for r in self._reasons.values() if r["outcome"] == outcome)
            for outcome in OUTCOMES[1:]
        }

    def check(self, read: int, max_rejected: float) -> None:
        """Refuse a dataset with too many rejected samples, or with nothing in it."""
        counts, reasons = self.counts(), self.reasons()
        if counts["rejected"] > max_rejected * read + 1e-9:
            share = counts["rejected"] / read
            were = counted("<was|were>", counts["rejected"])
            problem = (
                f"{counts['rejected']:,} of {plural(read, 'sample')} ({share:.2%}) {were} "
                f"rejected, and `max_rejected` is {max_rejected}. Nothing was published. Mend the "
                "data or the config"
            )
            enough = f"`max_rejected: {np.ceil(share * 1000) / 1000}`"
            problem += f", or set {enough}, which converts nothing again." if share < 1 else "."
            reasons = [reason for reason in reasons if reason["outcome"] == "rejected"]
        elif sum(counts.values()) == read:
            problem = counted("No sample is left of the {n} that <was|were> read.", read)
            problem += " Nothing was published."
        else:
            return
        raise BuildError(problem, *(f"  {reason_line(reason)}" for reason in reasons[:5]))
