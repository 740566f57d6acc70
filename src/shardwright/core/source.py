"""What a source does."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pyarrow as pa

from shardwright.config.source import SourceSettings
from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import Wanted
from shardwright.storage.cache.byte_ranges import Places
from shardwright.storage.inputs.input import Input

S = TypeVar("S", bound=SourceSettings)


@dataclass(frozen=True)
class Survey:
    """What one input holds. It is cached, so a new input costs only its own survey."""

    facts: Any = None
    """Small JSON values, from which the dataset's schema is settled."""
    members: list[str] | None = None
    """For a table and for `load`: the path of the sample at each position."""


class Source(ABC, Generic[S]):
    """Raises `BadFile` for an input that cannot be read at all."""

    def __init__(self, settings: S, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.places: Places = {}
        """`read` may note here where samples lie unchanged in the input's one file."""

    def survey(self, item: Input) -> Survey:
        return Survey()

    @abstractmethod
    def settle(self, facts: Sequence[tuple[Input, Any]], wanted: Wanted) -> pa.Schema:
        """One schema for all inputs, whatever their order.

        It lists unwanted columns too, so that a misspelt name gets a suggestion, but a conflict
        in one of those is no error. A change to a wanted field converts every input again.
        """

    def doubts(self, facts: Sequence[tuple[Input, Any]]) -> Iterable[str]:
        """Warnings of signs that the files mean something else than the settings say."""
        return ()

    @abstractmethod
    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        """Stream the input as batches from `columns.make_batch`, in flat memory.

        `schema` is the wanted part of the settled one. Where batches end may depend on the
        input alone, because some outputs store batches as they come.
        """
