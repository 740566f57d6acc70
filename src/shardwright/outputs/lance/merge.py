"""Copies a recipe's rows from many Lance files into one, in flat memory."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.outputs.lance.datafiles import LanceFile, read_range, read_rows, schema_of
from shardwright.plan.recipes import Recipe, expand
from shardwright.records.bounds import Bounds

WINDOW_BYTES = 32 << 20


def copy_rows(
    recipe: Recipe, run_bytes: NDArray[np.int64], sources: Mapping[int, Path], path: Path
) -> None:
    """`sources` has the file of each chunk in the recipe, and `run_bytes` the size of each run."""
    file = LanceFile(path, schema_of(next(iter(sources.values()))))
    for start, stop in Bounds(None, WINDOW_BYTES).ranges(run_bytes):
        for rows in _read(recipe[start:stop], sources):
            file.append(rows)
    file.close()


def _read(runs: Recipe, sources: Mapping[int, Path]) -> Iterator[pa.Table]:
    if len(runs) == 1:  # it may be far larger than a window
        chunk, row, count = runs[["chunk", "row", "count"]][0].tolist()
        yield from read_range(sources[chunk], row, row + count)
        return
    chunks, rows = expand(runs)
    on_disk = np.lexsort((rows, chunks))
    by_chunk = np.split(on_disk, np.flatnonzero(np.diff(chunks[on_disk])) + 1)
    tables = [read_rows(sources[int(chunks[own[0]])], rows[own]) for own in by_chunk]
    yield pa.concat_tables(tables).take(np.argsort(on_disk))
