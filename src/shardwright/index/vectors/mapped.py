"""Lays a column of vectors out for searching."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.curation import Criterion
from shardwright.core.samples.columns import KEY
from shardwright.index.columns import Columns
from shardwright.index.vectors.cosines import Vectors, unit_rows
from shardwright.util.errors import BuildError
from shardwright.util.files import map_file

AT_ONCE = 4096


def map_vectors(
    columns: Columns, criterion: Criterion, scratch: Path
) -> tuple[Vectors, NDArray[np.bool_]]:
    """Return each sample's unit vector, and a mask of those that can be compared.

    The vectors are mapped from a file, to take only spare memory.
    """
    usable, start, size = np.zeros(len(columns), bool), 0, 0
    with tempfile.TemporaryFile(dir=scratch) as file:
        for values in _in_pieces(columns, criterion):
            lengths = pc.list_value_length(values).fill_null(0).to_numpy()
            present = lengths > 0
            size = size or int(lengths[present.argmax()])
            wrong = np.flatnonzero(present & (lengths != size))
            if len(wrong):
                key = columns.take(start + wrong[:1], key=KEY)["key"][0]
                raise BuildError(
                    f"In '{columns.name}', the column '{criterion.column}' has vectors of {size:,} "
                    f"numbers, but {lengths[wrong[0]]:,} for the key {key}. "
                    "Give them one length, or leave such samples out with a step."
                )
            if present.any():
                numbers = values.flatten().cast(pa.float64(), safe=False)
                rows = np.zeros((len(values), size))
                rows[present] = numbers.to_numpy(zero_copy_only=False).reshape(-1, size)
                unit, usable[start : start + len(values)] = unit_rows(rows)
                file.seek(start * size * unit.itemsize)
                file.write(unit.data)
            start += len(values)
        if not size:
            return np.zeros((start, 0), np.float32), usable
        file.truncate(start * size * 4)
        return np.frombuffer(map_file(file.fileno()), np.float32).reshape(start, size), usable


def _in_pieces(columns: Columns, criterion: Criterion) -> Iterator[pa.Array]:
    for batch in columns.scan({"vector": criterion}):
        yield from (batch["vector"][at : at + AT_ONCE] for at in range(0, len(batch), AT_ONCE))
