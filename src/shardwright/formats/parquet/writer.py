"""Writes Parquet files as the hub likes them, and reads them back."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.core.samples.columns import BATCH_BYTES
from shardwright.core.sink import Sink
from shardwright.formats.huggingface.stream import BatchedFile
from shardwright.util.errors import BuildError

ROW_GROUP_BYTES = 32 << 20
"""Well below the 300 MB that the hub's viewer reads at once, and what a merge holds in memory."""
COLUMN_CHUNK_BYTES = 1024
"""About what a column of a row group adds in page headers, page index and footer."""


class ParquetLayout:
    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        empty = pa.BufferOutputStream()
        try:
            pq.write_table(schema.empty_table(), empty)
        except pa.ArrowNotImplementedError as error:
            raise BuildError(
                f"Parquet cannot store a column ({error}). Leave it out with the step `select`."
            ) from None
        self._empty_bytes = empty.tell()
        self._leaves = list(pq.ParquetFile(pa.BufferReader(empty.getvalue())).schema)

    def overhead(self, file_bytes: int) -> int:
        """What a file of that size holds besides its rows."""
        groups = file_bytes // ROW_GROUP_BYTES + 1
        return (
            self._empty_bytes + groups * len(self._leaves) * COLUMN_CHUNK_BYTES + file_bytes // 500
        )

    def create(self, path: Path) -> BatchedFile:
        sink = Sink(path)
        writer = pq.ParquetWriter(sink, self._schema, **self._options())
        return BatchedFile(sink, writer, ROW_GROUP_BYTES)

    def _options(self) -> dict[str, Any]:
        """The writer's options.

        Media files are compressed already. Pages that are cut by content stay small whatever
        the rows, and let the hub store only what a new version changes.
        """
        values = [leaf.path for leaf in self._leaves if not _is_bytes(leaf)]
        packed = [leaf.path for leaf in self._leaves if not leaf.path.endswith(".bytes")]
        return {
            "compression": dict.fromkeys(packed, "snappy") or "none",
            "use_dictionary": values,
            "write_statistics": values,
            "write_page_index": True,
            "use_content_defined_chunking": True,
        }


def _is_bytes(leaf: pq.ColumnSchema) -> bool:
    return leaf.physical_type == "BYTE_ARRAY" and leaf.logical_type.type == "NONE"


def batches(path: Path, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(path)) as opened:
        file = pq.ParquetFile(opened)
        for number in range(file.num_row_groups):
            group = file.read_row_group(number, columns, use_threads=False)
            yield from group.to_batches(1 + len(group) * BATCH_BYTES // (group.nbytes + 1))
