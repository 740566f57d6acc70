"""Writes and reads single Lance files, a bounded number of bytes at a time.

Lance reads by rows, however large they are. So each file notes where the batches that were
written to it end, and is read back in those.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from lance.file import LanceFileReader, LanceFileWriter
from numpy.typing import NDArray

from shardwright.core.output import Encoded
from shardwright.core.sink import info_of
from shardwright.storage.cache.data_file import DataFile, FileInfo

FILE_VERSION = "2.2"
"""lancedb 0.29.2 is the oldest version that is known to read it. 0.25.0 does not."""
PAGE_BYTES = 1 << 20
"""Lance copies a column's batch if it is smaller than this. At its default of 8 MiB that is every
batch of images, and the copies fragment the heap until it is nearly as large as the file."""
VECTORS_AT_ONCE = 8192
BATCH_ENDS = 1
"""The global buffer that holds them. The schema is in buffer 0."""


@contextmanager
def os_errors(path: Path) -> Iterator[None]:
    """Raise the system error, such as a full disk, that Lance buries in the text of its own."""
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        found = re.search(r"\(os error (\d+)\)|\bOs \{ code: (\d+)", str(error))
        if not found:
            raise
        number = int(found[1] or found[2])
        raise OSError(number, os.strerror(number), str(path)) from None


class LanceFile:
    """Writes one file. Lance writes only to a path, so the file is read back to be hashed."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._path, self._ends = path, [0]
        self._thread = ThreadPoolExecutor(1)
        """Lance encodes on one core, so the next batch is made meanwhile."""
        self._writing: Future[None] | None = None
        with os_errors(path):
            self._writer = LanceFileWriter(
                str(path.absolute()),
                schema,
                version=FILE_VERSION,
                data_cache_bytes=PAGE_BYTES * len(schema),
            )

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        self.append(encoded.payload[start:stop])

    def append(self, rows: pa.RecordBatch) -> None:
        # Lance trips over nested columns that are slices of others, so those are copied.
        arrays = [pa.concat_arrays([c]) if pa.types.is_nested(c.type) else c for c in rows.columns]
        rows = pa.RecordBatch.from_arrays(arrays, schema=rows.schema)
        self._wait()
        self._writing = self._thread.submit(self._writer.write_batch, rows)
        self._ends.append(self._ends[-1] + len(rows))

    def close(self) -> FileInfo:
        self._wait()
        self._thread.shutdown()
        with os_errors(self._path):
            self._writer.add_global_buffer(np.array(self._ends, "<i8").tobytes())
            self._writer.close()
        return info_of(self._path)

    def _wait(self) -> None:
        if self._writing:
            with os_errors(self._path):
                self._writing.result()


def write_batches(path: Path, batches: Iterable[pa.RecordBatch]) -> FileInfo:
    """Write a file from at least one batch."""
    file = None
    for batch in batches:
        if file is None:
            file = LanceFile(path, batch.schema)
        file.append(batch)
    assert file is not None
    return file.close()


def _open(path: Path, columns: Sequence[str] | None = None) -> LanceFileReader:
    return LanceFileReader(str(path.absolute()), columns=None if columns is None else list(columns))


def schema_of(path: Path) -> pa.Schema:
    return _open(path).metadata().schema


def read_range(
    path: Path, start: int, stop: int, columns: Sequence[str] | None = None
) -> Iterator[pa.Table]:
    reader = _open(path, columns)
    ends = np.frombuffer(reader.read_global_buffer(BATCH_ENDS), "<i8")
    for low, high in pairwise([start, *ends[(start < ends) & (ends < stop)].tolist(), stop]):
        yield reader.read_range(low, high - low, batch_size=high - low).to_table()


def read_whole(path: Path, column: str) -> Iterator[pa.Array]:
    """Read a column of a vector file, whose rows are all small."""
    batches = _open(path, [column]).read_all(batch_size=VECTORS_AT_ONCE, batch_readahead=1)
    return (batch[column] for batch in batches.to_batches())


def read_side_by_side(paths: Sequence[Path], names: Set[str]) -> Iterator[pa.RecordBatch]:
    """Read these columns of a data file and of its vector file, in the batches of the first."""
    held = {path: [name for name in schema_of(path).names if name in names] for path in paths}
    readers = [_open(path, own) for path, own in held.items() if own]
    ends = np.frombuffer(readers[0].read_global_buffer(BATCH_ENDS), "<i8").tolist()
    starts = (row for batch in pairwise(ends) for row in range(*batch, VECTORS_AT_ONCE))
    for low, high in pairwise([*starts, ends[-1]]):
        tables = [r.read_range(low, high - low, batch_size=high - low).to_table() for r in readers]
        yield pa.record_batch({n: t[n].combine_chunks() for t in tables for n in t.column_names})


def pick(file: DataFile, rows: NDArray[np.int64]) -> Iterator[pa.RecordBatch]:
    """Read the `rows`, which ascend."""
    reader = _open(file.path)
    ends = np.frombuffer(reader.read_global_buffer(BATCH_ENDS), "<i8")
    for own in filter(len, np.split(rows, np.searchsorted(rows, ends))):
        if own[-1] - own[0] == len(own) - 1:
            found = reader.read_range(int(own[0]), len(own), batch_size=len(own))
        else:
            found = reader.take_rows(own.tolist(), batch_size=len(own))
        yield from found.to_batches()
