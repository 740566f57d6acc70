"""The interface of a source, which reads one input as Arrow record batches."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, cast

import pyarrow as pa
from typing_extensions import TypeVar

from shardwright.config.source import SourceSettings
from shardwright.core.byte_ranges import ByteRanges
from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import Wanted
from shardwright.storage.inputs.input import Input

S = TypeVar("S", bound=SourceSettings)
T = TypeVar("T", default=Any)
"""What a source notes about the types in one input. It is cached, so it must be small JSON."""


@dataclass(frozen=True)
class InputSchema(Generic[T]):
    """What one input holds. It is cached, so a new input is the only one that is looked at."""

    types: T
    members: list[str] | None = None
    """For a side table and for `load`: the path of the sample at each position."""


class Source(ABC, Generic[S, T]):
    """Each method raises `BadFile` for an input that cannot be read at all."""

    def __init__(self, settings: S, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.byte_ranges = ByteRanges()
        """`read` may note here where samples lie unchanged in the input's one file."""

    def infer_schema(self, item: Input) -> InputSchema[T]:
        """Find the types in one input. A source whose columns are fixed need not."""
        return InputSchema(cast(T, None))

    @abstractmethod
    def unify_schemas(self, inferred: Sequence[tuple[Input, T]], wanted: Wanted) -> pa.Schema:
        """Make one schema for all inputs, whatever their order.

        It lists unwanted columns too, so that a misspelt name gets a suggestion, but a conflict
        in one of those is no error. A change to a wanted field converts every input again.
        """

    def schema_warnings(self, inferred: Sequence[tuple[Input, T]]) -> Iterable[str]:
        """Warn where the files seem to mean something else than the settings say."""
        return ()

    @abstractmethod
    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        """Stream the input as batches from `columns.make_batch`, in flat memory.

        `schema` is the wanted part of the unified one. Where batches end may depend on the
        input alone, because some outputs store batches as they come.
        """

    def guess_schema(self, item: Input) -> T:
        """As `infer_schema`, but from the input's head alone. Only with `guesses_types`."""
        raise NotImplementedError

    def read_and_infer(
        self, item: Input, schema: pa.Schema, ledger: Ledger
    ) -> Generator[pa.RecordBatch, None, T]:
        """Yield what `read` does, and return the types that `infer_schema` finds, in one pass.

        `schema` is a guess. Where the input does not fit it, this may raise anything or yield
        anything: the true types then give another schema, and the part is made again.
        """
        raise NotImplementedError
