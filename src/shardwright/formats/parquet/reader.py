"""Opens a Parquet file so that reading it takes the memory of a few pages, whatever its rows."""

import mmap
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.formats import MOST_COLUMNS
from shardwright.util.errors import BadFile
from shardwright.util.files import map_file
from shardwright.util.opening import STREAM_BUFFER, StreamedPath, open_input

BUFFER = 1 << 20
"""For each column. Those of a streamed file are larger, up to `STREAM_BUFFERS` in all."""
STREAM_BUFFERS = 256 << 20
PAGE_ROWS = 1024
"""Arrow's writer, and so pandas', looks at the size of a page only after this many rows."""
HUGE_PAGE = 128 << 20
RELEASE_SECONDS = 0.005
SIGNATURE_BYTES = 28
"""They follow the plain footer of a file with encrypted columns."""


@contextmanager
def open_parquet(path: str) -> Iterator[pq.ParquetFile]:
    """Open the file, memory-mapped if its pages are huge.

    A mapping saves a copy of each page, and going from one page to the next, Arrow holds two
    instead of four. But a mapped file that shrinks kills the process, so others are not mapped.
    """
    streamed = isinstance(path, StreamedPath)
    try:
        with (
            pa.PythonFile(open_input(path, buffered=False), "r")
            if streamed
            else pa.OSFile(os.fsencode(path))
        ) as file:
            # Without the small buffer, Arrow reads a whole column of a row group at once.
            plain = _parquet(file, BUFFER, "us")
            _check(file, plain)
            unit = _int96_unit(file, plain)
            share = STREAM_BUFFERS // max(1, plain.metadata.num_columns)
            size = max(BUFFER, min(STREAM_BUFFER, share)) if streamed else BUFFER
            if (size, unit) != (BUFFER, "us"):
                plain = _parquet(file, size, unit, plain.metadata)
            if streamed or largest_page(plain.metadata) < HUGE_PAGE:
                yield plain
                return
            with _mapped(file.fileno()) as content:
                yield _parquet(pa.BufferReader(content), 0, unit, plain.metadata)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise BadFile(f"not a readable Parquet file ({' '.join(str(error).split())})") from None


def _parquet(
    file: pa.NativeFile, buffer_size: int, int96_unit: str, footer: pq.FileMetaData | None = None
) -> pq.ParquetFile:
    return pq.ParquetFile(
        file,
        metadata=footer,
        buffer_size=buffer_size,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def _check(file: pa.NativeFile, parquet: pq.ParquetFile) -> None:
    stated = int.from_bytes(file.read_at(4, file.size() - 8), "little")
    if stated - parquet.metadata.serialized_size == SIGNATURE_BYTES:
        raise BadFile("it has encrypted columns. Write it again without encryption")
    count = parquet.metadata.num_columns
    if count > MOST_COLUMNS:
        raise BadFile(
            f"it has {count:,} columns, and the most is {MOST_COLUMNS:,}. Write it again with "
            "the numbers of a row in one list column"
        )


def _int96_unit(file: pa.NativeFile, coarse: pq.ParquetFile) -> str:
    """The unit to read INT96 times in: microseconds, unless some are finer.

    Spark's and Hive's times reach the year 9999, and nanoseconds only 2262, past which Arrow
    wraps around.
    """
    names = list({c.path.partition(".")[0] for c in coarse.schema if c.physical_type == "INT96"})
    if not names:
        return "us"
    finer = far = False
    files = coarse, _parquet(file, BUFFER, "ns")
    batches = (own.iter_batches(columns=names, use_threads=False) for own in files)
    for rounded, fine in zip(*batches, strict=True):
        finer |= not rounded.cast(fine.schema, safe=False).equals(fine)
        try:
            rounded.cast(fine.schema)
        except pa.ArrowInvalid:
            far = True
    if finer and far:
        raise BadFile(
            "its INT96 times have both nanoseconds and years outside 1677 to 2262, and no one "
            "type holds both. Write it again with those times as microseconds, or as text"
        )
    return "ns" if finer else "us"


def largest_page(footer: pq.FileMetaData) -> int:
    """Estimate its bytes, which the footer does not give."""
    groups = map(footer.row_group, range(footer.num_row_groups))
    sizes = (one.total_byte_size * PAGE_ROWS // max(one.num_rows, PAGE_ROWS) for one in groups)
    return max(sizes, default=0)


@contextmanager
def _mapped(descriptor: int) -> Iterator[pa.Buffer]:
    """Map a file. What has been read is released meanwhile, or all would count as our memory."""
    mapping = map_file(descriptor)
    done = threading.Event()

    def release() -> None:
        while not done.wait(RELEASE_SECONDS):
            mapping.madvise(mmap.MADV_DONTNEED)

    threading.Thread(target=release, daemon=True).start()
    try:
        yield pa.py_buffer(mapping)
    finally:
        done.set()
