"""Writes Arrow streams whose size is known beforehand, and whose batches follow from the rows."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.core.output import Encoded
from shardwright.core.samples.nested import inner_types
from shardwright.core.sink import Sink
from shardwright.formats.huggingface.features import without_extensions
from shardwright.storage.cache.data_file import DataFile, FileInfo
from shardwright.util.files import map_file

BATCH_BYTES = 4 << 20
OPTIONS = pa.ipc.IpcWriteOptions(use_threads=False)


class BatchedFile:
    """Writes batches that end with the row that reaches `batch_bytes`, however the rows arrive."""

    def __init__(self, sink: Sink, writer: Any, batch_bytes: int) -> None:
        """`writer` is one of Arrow's, and writes to `sink`."""
        self._sink, self._writer, self._batch_bytes = sink, writer, batch_bytes
        self._pending: list[pa.RecordBatch] = []
        self._size = 0

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        self.append(encoded.payload[start:stop], encoded.lengths[start:stop])

    def append(self, batch: pa.RecordBatch, lengths: NDArray[np.int64]) -> None:
        ends, start = np.cumsum(lengths), 0
        while start < len(batch):
            goal = ends[start] - lengths[start] + self._batch_bytes - self._size
            stop = int(np.searchsorted(ends, goal)) + 1
            self._pending.append(batch[start:stop])
            self._size += int(lengths[start:stop].sum())
            if self._size >= self._batch_bytes:
                self._flush()
            start = stop

    def close(self) -> FileInfo:
        self._flush()
        self._writer.close()
        return self._sink.finish()

    def _flush(self) -> None:
        if self._pending:
            self._writer.write_batch(pa.concat_batches(self._pending))
        self._pending, self._size = [], 0


def create(path: Path, schema: pa.Schema, final: bool = True) -> BatchedFile:
    """Create an Arrow stream. Only a `final` one gets a SHA-256, and so can be published."""
    sink = Sink(path, sha256=final)
    return BatchedFile(sink, pa.ipc.new_stream(sink, schema, options=OPTIONS), BATCH_BYTES)


def overhead(schema: pa.Schema, file_bytes: int) -> int:
    """Bound what a file of that size holds besides its rows."""
    arrays = len(inner_types(pa.struct(schema)))
    # An array has a 16-byte entry, and up to 3 buffers, each with an entry and padding.
    per_batch = 128 + arrays * (16 + 3 * (16 + 12))
    return schema.serialize().size + 8 + per_batch * (file_bytes // BATCH_BYTES + 1)


def pick(schema: pa.Schema, file: DataFile, rows: NDArray[np.int64]) -> Iterator[pa.RecordBatch]:
    """Copy the ascending `rows`. Only the pages that hold them are read."""
    with file.path.open("rb") as opened:
        mapped = map_file(opened.fileno())
    start = 0
    for batch in pa.ipc.open_stream(pa.py_buffer(mapped)):
        low, high = np.searchsorted(rows, [start, start + len(batch)])
        if high > low:
            yield without_extensions(batch, schema).take(rows[low:high] - start)
            mapped.madvise(mmap.MADV_DONTNEED)  # or the whole file would count as our memory
        if high == len(rows):
            return
        start += len(batch)
    raise AssertionError(f"{file.path} has {start} rows, but row {rows[-1]} is wanted")
