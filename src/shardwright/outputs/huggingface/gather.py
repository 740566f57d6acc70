"""Gathers a recipe's rows from Arrow streams, reading each stream once and in flat memory."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.cache.data_file import DataFile
from shardwright.outputs.huggingface.features import without_extensions
from shardwright.plan.recipes import Recipe, expand

WINDOW_BYTES = 32 << 20
MOST_PIECES = 1024

Numbers = NDArray[np.int64]


def rows(
    recipe: Recipe, chunks: Sequence[DataFile], schema: pa.Schema, scratch: Path
) -> Iterator[pa.RecordBatch]:
    """The rows in the recipe's order. Shuffling needs room for them in the folder `scratch`."""
    chunk, row = expand(recipe)
    places = np.argsort(chunk << 32 | row, kind="stable")
    numbers, firsts = np.unique(chunk[places], return_index=True)
    batches = _joined(
        piece
        for number, wanted in zip(numbers, np.split(row[places], firsts[1:]), strict=True)
        for piece in _pick(chunks[number].path, wanted, schema)
    )
    if (np.diff(places) > 0).all():
        return batches
    lengths = np.repeat(recipe["length"] // recipe["count"], recipe["count"])
    windows = (np.cumsum(lengths) - lengths) // WINDOW_BYTES
    return _reordered(batches, places, windows, schema, scratch)


def _pick(path: Path, rows: Numbers, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Copies of the ascending `rows`. Only the pages that hold them are read."""
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    start = 0
    for batch in pa.ipc.open_stream(pa.py_buffer(mapped)):
        low, high = np.searchsorted(rows, [start, start + len(batch)])
        if high > low:
            yield without_extensions(batch, schema).take(rows[low:high] - start)
            mapped.madvise(mmap.MADV_DONTNEED)  # or the whole file would count as our memory
        if high == len(rows):
            return
        start += len(batch)
    raise AssertionError(f"{path} has {start} rows, but row {rows[-1]} is wanted")


def _joined(pieces: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    pending, size = [], 0
    for piece in pieces:
        pending.append(piece)
        size += piece.get_total_buffer_size()
        if size >= WINDOW_BYTES or len(pending) == MOST_PIECES:
            joined, pending, size = pa.concat_batches(pending), [], 0
            yield joined
    if pending:
        yield pa.concat_batches(pending)


def _reordered(
    batches: Iterable[pa.RecordBatch],
    places: Numbers,
    windows: Numbers,
    schema: pa.Schema,
    scratch: Path,
) -> Iterator[pa.RecordBatch]:
    """A bucket sort through a file: the n-th row goes to `places[n]`, which lies in a window."""
    buckets: dict[int, list[tuple[int, int, Numbers]]] = {}
    with tempfile.TemporaryFile(dir=scratch) as spill:
        for batch in batches:
            own, places = places[: len(batch)], places[len(batch) :]
            order = np.argsort(own)
            numbers, firsts = np.unique(windows[own[order]], return_index=True)
            for window, rows in zip(numbers.tolist(), np.split(order, firsts[1:]), strict=True):
                piece = batch.take(rows).serialize()
                buckets.setdefault(window, []).append((spill.tell(), piece.size, own[rows]))
                spill.write(piece)
        for _, bucket in sorted(buckets.items()):
            pieces = []
            for offset, size, _ in bucket:
                spill.seek(offset)
                pieces.append(pa.ipc.read_record_batch(pa.py_buffer(spill.read(size)), schema))
            order = np.argsort(np.concatenate([own for _, _, own in bucket]))
            yield pa.concat_batches(pieces).take(order)
