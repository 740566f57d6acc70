"""What the readers of delimited text and of JSONL have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.names import fold
from shardwright.core.text_stream import TextStream
from shardwright.formats.text.settings import TextSettings


@dataclass(frozen=True)
class Rows:
    """Some rows of a file. Blank lines are not rows, so they shift no position."""

    arrays: list[pa.Array]
    positions: NDArray[np.int64]
    bad: dict[int, str]
    """The reason for each position that could not be read. It names the line."""


class TextFile(ABC):
    """Raises `BadFile` where the file as a whole cannot be read, or could be in two ways."""

    def __init__(
        self, stream: TextStream, settings: TextSettings, key: str | None, threads: int
    ) -> None:
        self.stream, self.key, self.threads = stream, key, threads
        self._text = {fold(name) for name in (*(settings.text_columns or ()), key) if name}
        self._warnings: Counter[str] = Counter()

    @abstractmethod
    def infer_schema(self) -> Any:
        """What the whole file holds, as JSON values."""

    @classmethod
    @abstractmethod
    def unify_schemas(
        cls, surveys: Sequence[tuple[str, Any]], wanted: Wanted, key: str | None
    ) -> pa.Schema:
        """One schema for the files, each given by its path and survey."""

    @abstractmethod
    def read(self, schema: pa.Schema) -> Iterator[Rows]:
        """Stream the columns of `schema`. One that the file lacks is null."""

    def stays_text(self, name: str) -> bool:
        return fold(name) in self._text

    @property
    def warnings(self) -> Counter[str]:
        """What was guessed or left out while reading, as for `Ledger.warn`."""
        return self._warnings + Counter(filter(None, [self.stream.warning]))
