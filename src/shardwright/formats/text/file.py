"""What the readers of delimited text and of JSONL have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.config.text import TextSettings
from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.names import fold
from shardwright.core.text_stream import TextStream

EXACT_IN_FLOAT = 2**53
"""A float64 holds every integer up to this one."""

T = TypeVar("T")
"""The types in one file, as JSON values."""


@dataclass(frozen=True)
class Rows:
    """Some rows of a file. Blank lines are not rows, so they shift no position."""

    arrays: list[pa.Array]
    positions: NDArray[np.int64]
    bad: dict[int, str]
    """The reason for each position that could not be read. It names the line."""


def joined(blocks: Iterator[Rows], count: int) -> Iterator[Rows]:
    """Make one of every `count` blocks. The first stays alone, as a guess reads no further."""
    if count <= 1:
        yield from blocks
        return
    yield from islice(blocks, 1)
    while some := list(islice(blocks, count)):
        by_column = zip(*(rows.arrays for rows in some), strict=True)
        yield Rows(
            [pa.concat_arrays(pieces) for pieces in by_column],
            np.concatenate([rows.positions for rows in some]),
            {position: reason for rows in some for position, reason in rows.bad.items()},
        )


class TextFile(ABC, Generic[T]):
    """Reads one file. Raises `BadFile` if it cannot be read at all, or could be in two ways."""

    def __init__(
        self, stream: TextStream, settings: TextSettings, key: str | None, threads: int
    ) -> None:
        self.stream, self.key, self.threads = stream, key, threads
        self._text_columns = {fold(name) for name in (*(settings.text_columns or ()), key) if name}
        self._warnings: Counter[str] = Counter()

    @abstractmethod
    def read(self, schema: pa.Schema, infer: bool = False) -> Iterator[Rows]:
        """Stream the columns of `schema`. One that the file lacks is null.

        With `infer`, it also learns the types of all the file's columns, whatever `schema` says.
        """

    @abstractmethod
    def learnt(self) -> T:
        """Give the types in the rows that were read with `infer`."""

    def infer_schema(self, blocks: int | None = None) -> T:
        """Find the types in the whole file, or in its first `blocks`."""
        for _ in islice(self.read(pa.schema([]), infer=True), blocks):
            pass
        return self.learnt()

    @classmethod
    @abstractmethod
    def unify_schemas(
        cls, inferred: Sequence[tuple[str, T]], wanted: Wanted, key: str | None
    ) -> pa.Schema:
        """Make one schema for the files, each given by its path and its types."""

    def stays_text(self, name: str) -> bool:
        return fold(name) in self._text_columns

    @property
    def warnings(self) -> Counter[str]:
        """What was guessed or left out while reading, as for `Ledger.warn`."""
        warnings = self._warnings.copy()
        if self.stream.warning:
            warnings[self.stream.warning] += 1
        return warnings
