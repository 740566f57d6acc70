"""Gathers a recipe's rows from files of Arrow rows, reading each file once and in flat memory."""

import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.core.recipes import Recipe, groups, spans
from shardwright.storage.cache.data_file import DataFile

WINDOW_BYTES = 32 << 20
SLICES = 8
"""A window is handed on in so many batches, since a writer holds several copies of each."""
MOST_PIECES = 1024

Numbers = NDArray[Any]
Pick = Callable[[DataFile, Numbers], Iterable[pa.RecordBatch]]
"""Reads the given rows of a file, which ascend, in batches of modest size."""


def rows(
    recipe: Recipe, chunks: Sequence[DataFile], pick: Pick, scratch: Path
) -> Iterator[pa.RecordBatch]:
    """The rows in the recipe's order. Shuffling needs room for them in the folder `scratch`."""
    order, wanted = _in_stored_order(recipe)
    pieces = (piece for number, own in wanted for piece in pick(chunks[number], own))
    if order is None:
        return _joined(pieces, WINDOW_BYTES // SLICES)
    return _reordered(_joined(pieces, WINDOW_BYTES), order, _windows(recipe), scratch)


def _windows(recipe: Recipe) -> Numbers:
    """The window of each row, by the bytes before it."""
    lengths = np.repeat(recipe["length"] // recipe["count"], recipe["count"])
    before = np.cumsum(lengths)
    before -= lengths
    before //= WINDOW_BYTES
    return before.astype(np.int32)


def _in_stored_order(recipe: Recipe) -> tuple[Numbers | None, list[tuple[int, Numbers]]]:
    """The rows wanted of each chunk, and where each goes, unless they are in order already.

    A shard may have tens of millions of rows, so this keeps few copies, and short numbers.
    """
    stored = spans(recipe["chunk"].astype(np.int64) << 32 | recipe["row"], recipe["count"])
    places = None
    if (stored[1:] < stored[:-1]).any():
        places = np.argsort(stored).astype(np.int32)
        stored.sort()
    numbers = np.unique(recipe["chunk"]).astype(np.int64)
    rows = np.split(stored.astype(np.int32), np.searchsorted(stored, numbers[1:] << 32))
    return places, list(zip(numbers.tolist(), rows, strict=True))


def _joined(pieces: Iterable[pa.RecordBatch], goal: int) -> Iterator[pa.RecordBatch]:
    pending, size = [], 0
    for piece in pieces:
        pending.append(piece)
        size += piece.get_total_buffer_size()
        if size >= goal or len(pending) == MOST_PIECES:
            yield _drain(pending)
            size = 0
    if pending:
        yield _drain(pending)


def _drain(pieces: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Join the pieces into one batch, and empty the list to free them."""
    joined = pa.concat_batches(pieces)
    pieces.clear()
    return joined


def _reordered(
    batches: Iterable[pa.RecordBatch], places: Numbers, windows: Numbers, scratch: Path
) -> Iterator[pa.RecordBatch]:
    """Bucket-sort through a file: the n-th row goes to `places[n]`, which lies in a window."""
    buckets: dict[int, list[tuple[int, int]]] = {}
    with tempfile.TemporaryFile(dir=scratch) as spill:
        for batch in batches:
            own, places = places[: len(batch)], places[len(batch) :]
            batch = batch.add_column(0, "place", pa.array(own))
            schema = batch.schema
            for window, rows in groups(windows[own]):
                piece = batch.take(rows).serialize()
                buckets.setdefault(window, []).append((spill.tell(), piece.size))
                spill.write(piece)
            del batch, piece
        for _, bucket in sorted(buckets.items()):
            batch = _drain([_read_back(spill, offset, size, schema) for offset, size in bucket])
            order, batch = np.argsort(batch.column(0).to_numpy()), batch.remove_column(0)
            yield from map(batch.take, np.array_split(order, min(SLICES, len(order))))
            del batch


def _read_back(
    spill: io.BufferedIOBase, offset: int, size: int, schema: pa.Schema
) -> pa.RecordBatch:
    spill.seek(offset)
    data = pa.allocate_buffer(size)  # Arrow's own memory, which the next batch then reuses
    spill.readinto(data)
    return pa.ipc.read_record_batch(data, schema)
