"""Reads a file of values, for `remove` and a filter's `values_file`. It may hold many millions."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow.compute import match_substring_regex

from shardwright.core.samples.columns import KEY, as_mask, class_names, describe
from shardwright.core.samples.hashing import hash_column
from shardwright.core.samples.safe_keys import SHORT_ENDING, short_endings, spellings
from shardwright.core.samples.schemas import plain_type
from shardwright.core.text_stream import TextStream
from shardwright.formats.table.read import read_column
from shardwright.util.errors import BadFile, BuildError, suggest

ROWS_AT_ONCE = 1 << 18


class ValueSet:
    """Keeps 128-bit hashes in order. Arrow's `is_in` would build its table anew for each batch.

    Keys may also be listed as a shard spells them.
    """

    def __init__(self, path: Path, field: pa.Field) -> None:
        self._has_short_keys, self.count = False, 0
        hashes, lines = [np.zeros((0, 2), np.uint64)], [np.zeros(0, np.int32)]
        for values in _typed_values(path, field):
            for spelt in spellings(values) if field.name == KEY else [values]:
                hashes.append(hash_column(spelt.drop_null()))
                lines.append(
                    self.count + np.flatnonzero(as_mask(spelt.is_valid())).astype(np.int32)
                )
            if field.name == KEY:
                self._has_short_keys |= bool(match_substring_regex(values, SHORT_ENDING).true_count)
            self.count += len(values)
        first, second = (np.concatenate([part[:, word] for part in hashes]) for word in (0, 1))
        del hashes
        order = np.argsort(first)
        self._first, self._second = first[order], second[order]
        self._lines = np.concatenate(lines)[order]
        self._found = np.zeros(len(order), bool)

    def holds(self, values: pa.Array) -> NDArray[np.bool_]:
        """Return which of the values are listed."""
        found = self._holds(values)
        return found | self._holds(short_endings(values)) if self._has_short_keys else found

    def unmatched(self) -> int:
        """Count the listed values that `holds` was never asked about."""
        matched = np.isin(self._first, self._first[self._found])  # a value may be listed twice
        return self.count - len(np.unique(self._lines[matched]))

    def _holds(self, values: pa.Array) -> NDArray[np.bool_]:
        hashes, found = hash_column(values), np.zeros(len(values), bool)
        if len(self._first):  # from both sides, should two values share the first word
            search = self._first.searchsorted
            for places in (search(hashes[:, 0]), search(hashes[:, 0], "right") - 1):
                at = places % len(self._first)
                equal = (self._first[at] == hashes[:, 0]) & (self._second[at] == hashes[:, 1])
                self._found[at[equal]] = True
                found |= equal
        return found


def _typed_values(path: Path, field: pa.Field) -> Iterator[pa.Array]:
    for values in read_values(path, field.name):
        try:
            yield _in_type_of(field, values.drop_null())
        except pa.ArrowException as error:
            raise BuildError(
                f"'{field.name}' is {describe(field)}, which a value in {path} is not "
                f"({error}). The file holds values only, without a header."
            ) from None


def _in_type_of(field: pa.Field, values: pa.Array) -> pa.Array:
    names = class_names(field)
    if names and values.type == pa.string():
        numbers = {name: str(number) for number, name in enumerate(names)}
        values = pa.array([numbers.get(text, text) for text in values.to_pylist()], pa.string())
    return values.cast(field.type)


def read_values(path: Path, column: str) -> Iterator[pa.Array]:
    if not path.is_file():
        raise BuildError(f"there is no file {path}. Relative paths start at {Path.cwd()}.")
    reader = {".npy": _from_npy, ".parquet": _from_parquet}.get(path.suffix.lower(), _from_text)
    try:
        yield from reader(path, column)
    except (BadFile, ValueError, EOFError, OSError, pa.ArrowException) as error:
        raise BuildError(
            f"{path} cannot be read ({error}). It should be text with one value a line, a "
            "Parquet file, or a .npy array of numbers or text without Python objects."
        ) from None


def _names_for(column: str) -> list[str]:
    """What a table may call the column. `dropped.parquet` has `key` for `__key__`."""
    return [column, column.rpartition(".")[2].strip("_")]


def _from_text(path: Path, column: str) -> Iterator[pa.Array]:
    """Read a value a line. A CSV or JSONL file whose first line names the column is a table."""
    if path.suffix.lower() in (".csv", ".tsv", ".jsonl"):
        first_line = TextStream(str(path), None).head().partition(b"\n")[0].decode(errors="replace")
        words = [word.strip() for word in re.split(r'[,;|\t"]', first_line)]
        if name := next((name for name in _names_for(column) if name in words), None):
            yield from read_column(path, name)
            return
    for block in TextStream(str(path), None):
        yield pa.array(list(filter(None, map(str.strip, block.decode().split("\n")))), pa.string())


def _from_npy(path: Path, column: str) -> Iterator[pa.Array]:
    array = np.lib.format.open_memmap(path, "r").reshape(-1)
    for start in range(0, len(array), ROWS_AT_ONCE):
        values = array[start : start + ROWS_AT_ONCE]
        if [values.dtype[name].str[1:] for name in values.dtype.names or ()] == ["u8", "u8"]:
            # DataComp's subsets: the two halves of a `uid` of 32 hexadecimal digits.
            digits = values.astype(">u8,>u8").tobytes().hex().encode()
            values = np.frombuffer(digits, "S32")
        yield pa.array(values.astype(values.dtype.newbyteorder("=")))


def _from_parquet(path: Path, column: str) -> Iterator[pa.Array]:
    import pyarrow.parquet as pq

    with path.open("rb") as file, pq.ParquetFile(file) as table:
        names = table.schema_arrow.names
        known = [name for name in _names_for(column) if name in names]
        if not known and len(names) != 1:
            raise BuildError(
                f"{path} has several columns, and none is named '{column}'. Rename the one with "
                f"the values, or keep only that. {suggest(column, names)}"
            )
        for batch in table.iter_batches(ROWS_AT_ONCE, columns=known[:1] or names):
            yield batch[0].cast(plain_type(batch[0].type))
