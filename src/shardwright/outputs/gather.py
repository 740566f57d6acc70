"""Gathers a recipe's rows from files of Arrow rows, reading each file once and in flat memory."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.cache.data_file import DataFile
from shardwright.plan.recipes import Recipe, expand, groups

WINDOW_BYTES = 32 << 20
MOST_PIECES = 1024

Numbers = NDArray[np.int64]
Pick = Callable[[DataFile, Numbers], Iterable[pa.RecordBatch]]
"""Reads the given rows of a file, which ascend, in batches of modest size."""


def rows(
    recipe: Recipe, chunks: Sequence[DataFile], pick: Pick, scratch: Path
) -> Iterator[pa.RecordBatch]:
    """The rows in the recipe's order. Shuffling needs room for them in the folder `scratch`."""
    chunk, row = expand(recipe)
    places = np.argsort(chunk << 32 | row, kind="stable")
    numbers, firsts = np.unique(chunk[places], return_index=True)
    batches = _joined(
        piece
        for number, wanted in zip(numbers, np.split(row[places], firsts[1:]), strict=True)
        for piece in pick(chunks[number], wanted)
    )
    if (np.diff(places) > 0).all():
        return batches
    lengths = np.repeat(recipe["length"] // recipe["count"], recipe["count"])
    return _reordered(batches, places, (np.cumsum(lengths) - lengths) // WINDOW_BYTES, scratch)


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
    scratch: Path,
) -> Iterator[pa.RecordBatch]:
    """A bucket sort through a file: the n-th row goes to `places[n]`, which lies in a window."""
    buckets: dict[int, list[tuple[int, int, Numbers]]] = {}
    with tempfile.TemporaryFile(dir=scratch) as spill:
        for batch in batches:
            own, places = places[: len(batch)], places[len(batch) :]
            schema = batch.schema
            for window, rows in groups(windows[own]):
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
