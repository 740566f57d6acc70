"""Applies `source.stream` to any source, whose own code then reads remote inputs."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa

from shardwright.config.source import SourceSettings
from shardwright.core.byte_ranges import ByteRanges
from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import Wanted
from shardwright.core.source import InputSchema, Source
from shardwright.storage.inputs.input import Input
from shardwright.storage.inputs.streaming import streamed


def open_source(settings: SourceSettings, context: Context, scratch: Path | None) -> Source[Any]:
    """Make the source. A streamed input that must be copied lies in `scratch` while it is read."""
    source: Source[Any] = settings.implementation()(settings, context)
    return StreamedSource(source, settings, scratch) if settings.streams and scratch else source


class StreamedSource(Source[SourceSettings]):
    def __init__(self, source: Source[Any], settings: SourceSettings, scratch: Path) -> None:
        super().__init__(settings, source.context)
        self._source, self._scratch = source, scratch

    def _reach(self, item: Input) -> AbstractContextManager[Input]:
        if not any(file.url for file in item.files):
            self._source.byte_ranges = self.byte_ranges
            return nullcontext(item)
        # No part may refer to a file that will not be there.
        self._source.byte_ranges = ByteRanges()
        return streamed(item, self._scratch, self.settings.reads_by_ranges)

    def infer_schema(self, item: Input) -> InputSchema[Any]:
        with self._reach(item) as reached:
            return self._source.infer_schema(reached)

    def guess_schema(self, item: Input) -> Any:
        with self._reach(item) as reached:
            return self._source.guess_schema(reached)

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        with self._reach(item) as reached:
            yield from self._source.read(reached, schema, ledger)

    def read_and_infer(
        self, item: Input, schema: pa.Schema, ledger: Ledger
    ) -> Generator[pa.RecordBatch, None, Any]:
        with self._reach(item) as reached:
            return (yield from self._source.read_and_infer(reached, schema, ledger))

    def unify_schemas(self, inferred: Sequence[tuple[Input, Any]], wanted: Wanted) -> pa.Schema:
        return self._source.unify_schemas(inferred, wanted)

    def schema_warnings(self, inferred: Sequence[tuple[Input, Any]]) -> Iterable[str]:
        return self._source.schema_warnings(inferred)
