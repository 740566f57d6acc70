"""Lists every sample that is not written, and adds up the reasons."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.dataset import Dataset
from shardwright.core.database import in_bulk
from shardwright.core.ledger import DROPS, PRIVATE
from shardwright.core.parts.part import Part
from shardwright.core.parts.writer import TableFile, read_batches
from shardwright.core.recipes import groups
from shardwright.core.samples.columns import KEY, PACKED, POSITION, empty_batch
from shardwright.index import selection
from shardwright.index.selection import DETAILS, LATE, SampleIndex
from shardwright.storage.build import Build
from shardwright.storage.result.manifest import OUTCOMES, Reason
from shardwright.storage.result.summary import reason_line
from shardwright.util.errors import BuildError
from shardwright.util.words import counted, plural

DROPPED = pa.schema([("input", pa.string()), *DROPS, ("split", pa.string()), ("file", pa.string())])
FILE = "dropped.arrow"
EXAMPLES = 3
# The planner's reasons hold only keys and figures. A decoder's may quote what it was given.
IN_ORDER = """
    SELECT *, outcome = 'rejected' AS private FROM late JOIN places USING (sample)
    UNION ALL BY NAME FROM early
    ORDER BY part, position, key, sample, outcome, reason
"""


def dropped_schema(dataset: Dataset) -> pa.Schema:
    return pa.schema([*DROPPED, *(DETAILS if dataset.curates else ())])


def write_drops(index: SampleIndex, packs: bool) -> None:
    """Put the drops of `convert` and those of the index into one file, in input order."""
    path = index.build.scratch / FILE
    path.unlink(missing_ok=True)  # a retried job starts again
    has_late = index.late.finish() is not None
    if not has_late and not any("drops" in part.meta for part in index.parts):
        return
    late = read_batches(index.late.path) if has_late else [empty_batch(LATE)]
    early, places = in_bulk(_early(index.parts)), _places(index, packs)
    file = TableFile(path)
    for batch in index.database.stream(IN_ORDER, late=late, places=places, early=early):
        file.write(_with_inputs(index.build, batch))
    file.finish()


def read_drops(build: Build) -> Iterator[pa.Table]:
    """Yield the rows of `dropped.parquet`, with their whole reasons and `PRIVATE`."""
    names = [*dropped_schema(build.dataset).names, PRIVATE.name]
    return (pa.table(batch.select(names)) for batch in all_drops(build))


def all_drops(build: Build) -> Iterator[pa.RecordBatch]:
    """Yield the drops with the columns of `LATE` too. `sample` is null for those of `convert`."""
    path = build.scratch / FILE
    return read_batches(path) if path.exists() else iter(())


def _early(parts: Sequence[Part]) -> Iterator[pa.RecordBatch]:
    yield empty_batch(pa.schema([*DROPS, PRIVATE, ("part", pa.int64())]))
    for number, part in enumerate(parts):
        for batch in part.batches("drops") if "drops" in part.meta else ():
            yield batch.append_column("part", pa.repeat(number, len(batch)))


def _places(index: SampleIndex, packs: bool) -> Iterator[pa.RecordBatch]:
    """Yield where each dropped sample came from. A packed row gives each source sample in it."""
    schema = pa.schema({"sample": "int64", "key": "string", "position": "int64", "part": "int64"})
    yield empty_batch(schema)

    def chosen(start: int, stop: int) -> NDArray[np.bool_]:
        return index.split_of[start:stop] == selection.DROPPED

    wanted = {"key": KEY, "position": PACKED if packs else POSITION}
    for batch in index.columns.scan(wanted, chosen) if index.dropped else ():
        if packs:
            each = batch.take(pc.list_parent_indices(batch["position"]))
            batch = each.set_column(2, "position", pc.list_flatten(batch["position"]))
        parts = index.columns.owners(batch["sample"].to_numpy())
        yield batch.append_column("part", pa.array(parts)).cast(schema)


def _with_inputs(build: Build, drops: pa.RecordBatch) -> pa.RecordBatch:
    """Name each drop's input and split, and its file where the input is a set of loose ones."""
    inputs, names, splits, files = build.listing.inputs, [], [], []
    for number, rows in groups(drops["part"].to_numpy()):
        item = inputs[number]
        names.append(pa.repeat(item.name, len(rows)))
        splits.append(pa.repeat(item.split, len(rows)))
        own = pa.array([file.name for file in item.files] if item.loose else [], pa.string())
        positions = drops["position"].take(rows) if item.loose else pa.nulls(len(rows), pa.int64())
        files.append(own.take(positions))
    for name, arrays in {"input": names, "split": splits, "file": files}.items():
        drops = drops.append_column(name, pa.concat_arrays(arrays))
    return drops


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
