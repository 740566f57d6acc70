"""Opens a Parquet file so that reading it takes the memory of a few pages, whatever its rows."""

import mmap
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.base.errors import BadFile

PAGE_ROWS = 1024
"""Arrow's writer, and so pandas', looks at the size of a page only after this many rows."""
HUGE_PAGE = 128 << 20
RELEASE_SECONDS = 0.02


@contextmanager
def open_parquet(path: str) -> Iterator[pq.ParquetFile]:
    """Going from one page to the next, Arrow holds four pages with plain reads and two with a
    mapping. But a mapped file that shrinks kills the process, so only huge pages are mapped."""
    try:
        with pa.OSFile(path) as file:
            # Without the small buffer, Arrow reads a whole column of a row group at once.
            plain = _parquet(file, buffer_size=1 << 20)
            if not _has_huge_pages(plain.metadata):
                yield plain
                return
            with _mapped(file.fileno()) as content:
                yield _parquet(pa.BufferReader(content), buffer_size=0)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise BadFile(f"not a readable Parquet file ({str(error).strip()})") from None


def _parquet(file: pa.NativeFile, buffer_size: int) -> pq.ParquetFile:
    return pq.ParquetFile(
        file, buffer_size=buffer_size, pre_buffer=False, page_checksum_verification=True
    )


def _has_huge_pages(footer: pq.FileMetaData) -> bool:
    groups = map(footer.row_group, range(footer.num_row_groups))
    return any(
        group.total_byte_size * PAGE_ROWS // group.num_rows >= HUGE_PAGE
        for group in groups
        if group.num_rows > PAGE_ROWS
    )


@contextmanager
def _mapped(descriptor: int) -> Iterator[pa.Buffer]:
    """What has been read is unmapped meanwhile, or the whole file would count as our memory."""
    mapping = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    done = threading.Event()

    def release() -> None:
        while not done.wait(RELEASE_SECONDS):
            mapping.madvise(mmap.MADV_DONTNEED)

    threading.Thread(target=release, daemon=True).start()
    try:
        yield pa.py_buffer(mapping)
    finally:
        done.set()
