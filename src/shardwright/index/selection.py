"""The interface of a decision about the whole dataset, and the index that it works on."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from shardwright.core.database import Database
from shardwright.core.ledger import Outcome
from shardwright.core.output import Output
from shardwright.core.parts.part import Part
from shardwright.core.parts.writer import TableFile
from shardwright.index.columns import Column, OwnColumns
from shardwright.storage.build import Build
from shardwright.storage.result.manifest import Cut

DROPPED = -1
SPLITS_FILE = "splits.npy"
"""Where the planner leaves `split_of` for later stages."""
DETAILS = pa.schema(
    {
        "match_dataset": pa.string(),
        "match_split": pa.string(),
        "match_key": pa.string(),
        "cosine": pa.float64(),
        "score": pa.float64(),
    }
)
"""Further columns of `dropped.parquet`, in a dataset that curates."""
LATE = pa.schema(
    [
        *pa.schema({"sample": pa.int64(), "outcome": pa.string(), "reason": pa.string()}),
        pa.field("match", pa.int64()),
        *DETAILS,
    ]
)
"""Samples that were stored and then left out. `match` numbers a sample of `match_dataset`."""


class SampleIndex:
    """The stored samples of a build, numbered in input order.

    Only each sample's split is in memory. Every other column is streamed from the parts.
    """

    def __init__(
        self, build: Build, parts: Sequence[Part], output: Output[Any], database: Database
    ) -> None:
        self.build, self.parts, self.output, self.database = build, parts, output, database
        self.schema, self.columns = output.schema, OwnColumns(build, parts, output)
        self.splits = build.dataset.splits
        numbers = [self.splits.index(part.split) for part in parts]
        kind = np.min_scalar_type(-len(self.splits) - 1)
        self.split_of = np.repeat(np.array(numbers, kind), np.diff(self.columns.starts))
        """For each sample the number of its split, or `DROPPED`."""
        self.dropped = 0
        self.removed: NDArray[np.int64] = np.empty(0, np.int64)
        """The samples that `remove` has accounted for. They get no second reason."""
        self.warnings: list[str] = []
        self.cut: Cut | None = None
        """Where `top` cut, for the manifest."""
        self.late = TableFile(build.scratch / "late.arrow")
        self.late.path.unlink(missing_ok=True)  # a retried job starts again

    def number_of(self, split: str) -> int:
        """Return a split's number. No sample has that of a split that the dataset lacks."""
        return [*self.splits, split].index(split)

    def kept(
        self, split: str | None = None, parts: Iterable[int] | None = None, /, **wanted: Column
    ) -> Iterator[pa.RecordBatch]:
        """Stream the samples that are left, in all splits or in one.

        The relation has the columns `sample`, `split` and those wanted.
        """

        def chosen(start: int, stop: int) -> NDArray[np.bool_]:
            own = self.split_of[start:stop]
            return own != DROPPED if split is None else own == self.number_of(split)

        for batch in self.columns.scan(wanted, chosen, parts):
            yield batch.append_column("split", pa.array(self.split_of[batch["sample"].to_numpy()]))

    def count(self, split: str) -> int:
        step, number = 1 << 24, self.number_of(split)
        pieces = (self.split_of[at : at + step] for at in range(0, len(self.split_of), step))
        return sum(int(np.count_nonzero(piece == number)) for piece in pieces)

    def drop(
        self, samples: ArrayLike, outcome: Outcome, *reason: str | pa.Array, **details: Any
    ) -> None:
        """Leave samples out. Their reasons are the pieces of `reason`, end to end.

        A reason is published whole, so it holds keys and figures but no content. `details` are
        further columns of `LATE`. Pieces and details are arrays, or one text for all.
        """
        numbers = np.asarray(samples, np.int64)
        if not len(numbers):
            return
        self.split_of[numbers] = DROPPED
        is_new = ~np.isin(numbers, self.removed)
        self.dropped += int(is_new.sum())

        def column(values: Any, kind: pa.DataType) -> pa.Array:
            if values is None or isinstance(values, str):
                return pa.repeat(pa.scalar(values, kind), len(numbers))
            if isinstance(values, pa.ChunkedArray):
                values = values.combine_chunks()
            return pa.array(values).cast(kind)

        reasons = pc.binary_join_element_wise(*(column(each, pa.string()) for each in reason), "")
        given = {"sample": numbers, "outcome": outcome, "reason": reasons, **details}
        rows = pa.record_batch([column(given.get(f.name), f.type) for f in LATE], schema=LATE)
        self.late.write(rows if is_new.all() else rows.filter(is_new))

    def match_details(self, matches: ArrayLike, keys: pa.Array) -> Mapping[str, Any]:
        """Make the `details` of samples that are dropped for being like these kept ones."""
        numbers = np.asarray(matches, np.int64)
        splits = self.split_of[numbers]
        return {
            "match": numbers,
            "match_dataset": self.build.name,
            "match_split": pa.array(self.splits).take(pa.array(splits, mask=splits == DROPPED)),
            "match_key": keys,
        }


class Selection(ABC):
    """One decision about the whole dataset, such as `dedup`.

    The `criteria` of its settings say what `convert` must put in the index. `apply` then reads
    those as relations, and drops samples with a reason or moves them to another split.
    """

    curates: ClassVar[bool] = False
    """Whether the manifest counts its drops under `curation`."""

    def __init__(self, build: Build) -> None:
        self.build, self.dataset = build, build.dataset

    def check(self, schema: pa.Schema) -> None:  # noqa: B027
        """Raise if it cannot work on these columns. This runs before anything is converted."""

    @abstractmethod
    def apply(self, index: SampleIndex) -> None: ...
