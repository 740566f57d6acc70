"""The interface of a step."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

import pyarrow as pa

from shardwright.config.step import StepSettings
from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import Wanted, empty_batch

S = TypeVar("S", bound=StepSettings)


class Step(Generic[S]):
    """Changes or drops the rows of record batches.

    Most steps define only `reads` and `apply`. Rows leave through the ledger alone.
    """

    schema: pa.Schema
    """What `output_schema` returned. It is set before `run`."""
    repeat = 0
    """How many steps of its kind come before it, so that two need not draw the same numbers."""
    finds_fields = False
    """Whether it looks up nested fields itself. Otherwise each that it `needs` becomes a column."""
    triable = True
    """Whether `output_schema` may draw on its `sample`, which runs the steps before it."""

    def __init__(self, settings: S, context: Context) -> None:
        self.settings = settings
        self.context = context

    def reads(self) -> Iterable[str]:
        """The columns that the step looks at."""
        raise NotImplementedError

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        """Change one batch. A `BuildError` here says that the settings do not fit the columns."""
        raise NotImplementedError

    def needs(self, wanted: Wanted) -> Wanted:
        """The columns needed before this step, given those wanted after it."""
        return None if wanted is None else wanted | set(self.reads())

    def output_schema(
        self, schema: pa.Schema, sample: Iterator[tuple[str, pa.RecordBatch]]
    ) -> pa.Schema:
        """The schema after this step, found once a build and before any conversion.

        `sample` streams the dataset from its start, as (input name, batch), for a step that
        cannot tell without data.
        """
        return self.apply(empty_batch(schema), Ledger()).schema

    def run(self, batches: Iterator[pa.RecordBatch], ledger: Ledger) -> Iterator[pa.RecordBatch]:
        """Change the stream of one input."""
        for batch in batches:
            yield self.apply(batch, ledger)
