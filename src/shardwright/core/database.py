"""Runs queries on streams of record batches, within a job's memory. DuckDB spills the rest."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from shardwright.util.sql import connect

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Relation = Iterable[pa.RecordBatch]
"""Rows that one query reads once. There is at least one batch, which may be empty."""
MEMORY_SHARE = 0.3
"""Of the job's memory. The rest is for Arrow, and for what DuckDB does not count."""
LEAST_MB = 200
BATCH_ROWS = 1 << 16


@dataclass
class Database:
    """A query names its relations by keyword. It joins in the order written, and holds the right
    side of each join, as DuckDB cannot tell the size of a stream."""

    scratch: Path
    threads: int = 1
    memory_mb: int = 2000

    @cached_property
    def _connection(self) -> "DuckDBPyConnection":
        """Opened on first use, since many builds ask nothing."""
        return connect(
            max(1, min(self.threads, self.memory_mb // 500)),
            memory_limit=f"{max(int(self.memory_mb * MEMORY_SHARE), LEAST_MB)}MB",
            temp_directory=tempfile.mkdtemp(prefix="spill-", dir=self.scratch),
            disabled_optimizers="join_order,build_side_probe_side",
            preserve_insertion_order="false",
        )

    def run(self, sql: str, **relations: Relation) -> list[tuple[Any, ...]]:
        """Run a statement, and return its few rows."""
        with self._cursor(relations) as cursor:
            return cursor.execute(sql).fetchall()

    def stream(
        self, sql: str, batch_rows: int = BATCH_ROWS, /, **relations: Relation
    ) -> Iterator[pa.RecordBatch]:
        """Run a query, and yield its rows. They have no order without `ORDER BY`."""
        with self._cursor(relations) as cursor:
            yield from cursor.sql(sql).to_arrow_reader(batch_rows)

    def answer(self, sql: str) -> Iterator[pa.RecordBatch]:
        """Run any statement. If it is a query, yield an empty batch, and then its rows."""
        with self._cursor({}) as cursor:
            if (relation := cursor.sql(sql)) is not None:
                reader = relation.to_arrow_reader(BATCH_ROWS)
                yield pa.RecordBatch.from_pylist([], reader.schema)
                yield from reader

    @contextmanager
    def _cursor(self, relations: dict[str, Relation]) -> Iterator["DuckDBPyConnection"]:
        import duckdb

        failures: list[BaseException] = []
        try:
            with self._connection.cursor() as cursor:
                for name, batches in relations.items():
                    cursor.register(name, _reader(iter(batches), failures))
                yield cursor
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            raise (failures[0] if failures else self._explained(error)) from None

    def _explained(self, error: Exception) -> Exception:
        text = str(error)
        for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(number) in text:
                return OSError(number, os.strerror(number), str(self.scratch))
        if "max_temp_directory_size" in text:  # which is the room that the disk had
            return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.scratch))
        return MemoryError(text) if "Out of Memory" in text else error


def _reader(batches: Iterator[pa.RecordBatch], failures: list[BaseException]) -> Any:
    """Wrap a stream, and note its own errors, of which DuckDB passes on only the text."""
    first = next(batches)

    def watched() -> Iterator[pa.RecordBatch]:
        try:
            yield first
            yield from batches
        except Exception as error:
            failures.append(error)
            raise

    return pa.RecordBatchReader.from_batches(first.schema, watched())


def in_bulk(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join small batches, so that many small inputs cost no more than a few large ones."""
    pending, rows, size = [], 0, 0
    for batch in batches:
        pending.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows >= BATCH_ROWS // 4 or size >= 8 << 20:
            yield pa.concat_batches(pending) if len(pending) > 1 else batch
            pending, rows, size = [], 0, 0
    if pending:
        yield pa.concat_batches(pending)


def for_duckdb(values: pa.Array) -> pa.Array:
    """Widen half floats, which DuckDB refuses."""

    def widened(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
            return pa.list_(widened(kind.value_type))
        if pa.types.is_struct(kind):
            return pa.struct(field.with_type(widened(field.type)) for field in kind)
        return pa.float32() if kind == pa.float16() else kind

    return values.cast(widened(values.type))


class Rebatcher:
    """Hands out a stream's rows in tables of any length, without copying them."""

    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        self._batches, self._pending = batches, list[pa.RecordBatch]()

    def next(self, count: int) -> pa.Table:
        missing = count - sum(map(len, self._pending))
        while missing > 0:
            self._pending.append(next(self._batches))
            missing -= len(self._pending[-1])
        rows = pa.Table.from_batches(self._pending)
        self._pending = rows.slice(count).to_batches()
        return rows.slice(0, count)
