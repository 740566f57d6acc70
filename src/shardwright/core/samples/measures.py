"""A number or a short word for each cell, from which the report draws its distributions."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.samples.columns import is_list, is_number, medium, taken
from shardwright.core.samples.hashing import hash_bytes, mix
from shardwright.core.samples.notes import Notes

ROW, RANK, WORDS = "row", "rank", "words"
MOST_COLUMNS = 48
MOST_ROWS = 20_000
"""Of a larger input, one row in 2, 4, 8 and so on is measured."""
WORD_BYTES = 40
"""Text this short is kept as it is too, as it may turn out to be a category."""


def measured_fields(fields: Iterable[pa.Field]) -> list[tuple[list[str], pa.Field]]:
    """Columns, and the fields within structs, each with the names that lead to it."""

    def within(path: list[str], field: pa.Field) -> Iterator[tuple[list[str], pa.Field]]:
        if not pa.types.is_struct(field.type) or medium(field):
            yield path, field
            return
        for child in field.type:
            yield from within([*path, child.name], Notes.of(field).child(child))

    return list(islice((one for f in fields for one in within([f.name], f)), MOST_COLUMNS))


def measure(column: pa.Array) -> pa.Array:
    """A number's value, or else a length. Any other cell is 0, and null stays null."""
    if is_number(column.type):
        return column.cast(pa.float64(), safe=False)
    if column.type == pa.string():
        return pc.utf8_length(column).cast(pa.float64())
    if column.type == pa.binary():
        return pc.binary_length(column).cast(pa.float64())
    if is_list(column.type):
        return pc.list_value_length(column).cast(pa.float64())
    return pc.if_else(column.is_valid(), 0.0, None)


def halvings(rows: int, most: int = MOST_ROWS) -> int:
    """How often so many rows are thinned by half."""
    return (max(rows - 1, 0) // most).bit_length()


def survives(ranks: NDArray[np.uint32], times: int) -> NDArray[np.bool_]:
    return ranks <= np.uint32(0xFFFFFFFF >> times)


class Measurer:
    """Measures the cells of a sample of one input's rows.

    Which rows it keeps depends on their number alone, and not on how they arrive.
    """

    def __init__(self, fields: Sequence[pa.Field], input_name: str) -> None:
        self._fields = measured_fields(fields)
        self._salt = hash_bytes([input_name.encode(errors="replace")])[0, 0]
        self._rows = 0
        self._batches: list[pa.RecordBatch] = []

    def add(self, batch: pa.RecordBatch) -> None:
        rows = np.arange(self._rows, self._rows + len(batch))
        ranks = mix(rows.astype(np.uint64) + self._salt).astype(np.uint32)
        self._rows += len(batch)
        kept = np.flatnonzero(survives(ranks, halvings(self._rows)))
        columns = {ROW: rows[kept], RANK: ranks[kept]}
        for number, (path, field) in enumerate(self._fields):
            column = batch[path[0]]
            for name in path[1:]:
                column = pc.struct_field(column, [name])
            if field.type != pa.string():
                columns[str(number)] = taken(measure(column), kept)
                continue
            column = taken(column, kept)
            columns[str(number)] = measure(column)
            short = pc.less_equal(pc.binary_length(column), WORD_BYTES)
            columns[f"{WORDS} {number}"] = column.take(
                pc.if_else(short, np.arange(len(kept)), None)
            )
        self._batches.append(pa.record_batch(columns))

    def finish(self) -> pa.Table:
        table = pa.Table.from_batches(self._batches)
        if times := halvings(self._rows):
            table = table.filter(survives(table[RANK].to_numpy(), times))
        return table.combine_chunks()
