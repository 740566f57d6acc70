"""Writes and reads single Lance files, a bounded number of bytes at a time.

Lance reads by rows, however large they are. So each file notes where the batches that were
written to it end, and is read back in those.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from lance.file import LanceFileReader, LanceFileWriter
from numpy.typing import NDArray

from shardwright.outputs.base import Encoded

FILE_VERSION = "2.2"
PAGE_BYTES = 1 << 20
"""Lance copies a column's batch if it is smaller than this. At its default of 8 MiB that is every
batch of images, and the copies fragment the heap until it is nearly as large as the file."""
BATCH_ENDS = 1
"""The global buffer that holds them. The schema is in buffer 0."""


class LanceFile:
    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._writer = LanceFileWriter(
            str(path.absolute()),
            schema,
            version=FILE_VERSION,
            data_cache_bytes=PAGE_BYTES * len(schema),
        )
        self._ends = [0]

    def write(self, encoded: Encoded, start: int, stop: int) -> None:
        self.append(encoded.payload[start:stop])

    def append(self, rows: pa.RecordBatch | pa.Table) -> None:
        self._writer.write_batch(rows)
        self._ends.append(self._ends[-1] + len(rows))

    def close(self) -> None:
        self._writer.add_global_buffer(np.array(self._ends, "<i8").tobytes())
        self._writer.close()


def _open(path: Path, columns: Sequence[str] | None = None) -> LanceFileReader:
    return LanceFileReader(str(path.absolute()), columns=columns and list(columns))


def schema_of(path: Path) -> pa.Schema:
    return _open(path).metadata().schema


def read_range(
    path: Path, start: int, stop: int, columns: Sequence[str] | None = None
) -> Iterator[pa.Table]:
    reader = _open(path, columns)
    ends = np.frombuffer(reader.read_global_buffer(BATCH_ENDS), "<i8")
    for low, high in pairwise([start, *ends[(start < ends) & (ends < stop)].tolist(), stop]):
        yield reader.read_range(low, high - low, batch_size=high - low).to_table()


def read_rows(path: Path, rows: NDArray[np.int64]) -> pa.Table:
    """`rows` must ascend."""
    return _open(path).take_rows(rows.tolist(), batch_size=len(rows)).to_table()
