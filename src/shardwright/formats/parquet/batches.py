"""Reads a Parquet file in batches of about the usual size, however long its rows are."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.core.samples.columns import BATCH_BYTES
from shardwright.formats.parquet.reader import largest_page

FIRST_ROWS = 8
MOST_ROWS = 16_384
MOST_BYTES = 4 * BATCH_BYTES
SMALL_BATCH = 1 << 16


def read_batches(file: pq.ParquetFile, names: list[str]) -> Iterator[pa.RecordBatch]:
    """Read batches that grow to the usual size, and join the small ones that come first.

    The rows just read say how far values expand from their encoding, and the footer says where
    longer rows begin. The smaller count holds. Each batch has a fixed cost, so one may be as large
    as an eighth of a page, which Arrow holds twice in any case.
    """
    goal = min(max(BATCH_BYTES, largest_page(file.metadata) // 8), MOST_BYTES)
    footer, start = _FooterSizes(file.metadata), 0
    small: list[pa.RecordBatch] = []
    first = min(FIRST_ROWS, footer.rows_that_fit(0))
    for batch in file.iter_batches(first, columns=names, use_threads=False):
        size, start = batch.nbytes, start + len(batch)
        fitting = min(goal * len(batch) // max(size, 1), footer.rows_that_fit(start))
        file.reader.set_batch_size(_power_of_two(min(fitting, 8 * len(batch), MOST_ROWS)))
        if size < SMALL_BATCH and len(small) < 4 and names:
            batch.validate(full=True)  # joining trusts the offsets
            small.append(batch)
            continue
        yield from _joined(small)
        yield batch
        small = []
    yield from _joined(small)


def _power_of_two(rows: int) -> int:
    """Round down. Arrow doubles its buffers, so cells of one length then need no copy to trim."""
    return 1 << (max(rows, 1).bit_length() - 1)


class _FooterSizes:
    """The encoded size of the rows, taken as even within each row group.

    It counts all columns, as Arrow aborts the process when asked about one of a damaged footer.
    """

    def __init__(self, footer: pq.FileMetaData) -> None:
        groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
        self._rows = np.cumsum([0, *(group.num_rows for group in groups)], dtype=float)
        self._bytes = np.cumsum([0, *(group.total_byte_size for group in groups)], dtype=float)

    def rows_that_fit(self, start: int) -> int:
        """How many rows from `start` on have `MOST_BYTES`. It is at least one."""
        end = np.interp(start, self._rows, self._bytes) + MOST_BYTES
        return max(1, int(np.interp(end, self._bytes, self._rows)) - start)


def _joined(batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    try:
        return [pa.concat_batches(batches)] if len(batches) > 1 else batches
    except pa.ArrowException:  # together, their dictionaries may exceed the type of the indices
        return batches
