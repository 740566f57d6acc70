"""Reads a file of values, for `remove` and a filter's `values_file`. It may hold many millions."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow.compute import match_substring_regex

from shardwright.core.samples.columns import KEY, as_mask, class_names, describe
from shardwright.core.samples.equality import blanks_as_nulls, composed, without_point
from shardwright.core.samples.fields import FROM_JSON, as_text
from shardwright.core.samples.hashing import Hashes, hash_column
from shardwright.core.samples.names import fold
from shardwright.core.samples.nested import recast
from shardwright.core.samples.safe_keys import SHORT_ENDING, short_endings, spellings
from shardwright.core.samples.schemas import plain_type
from shardwright.core.text_stream import TextStream
from shardwright.formats.table.documents import read_document
from shardwright.formats.table.read import read_column
from shardwright.util.compression import unpacked_name
from shardwright.util.errors import BadFile, BuildError

ROWS_AT_ONCE = 1 << 18
HEAD_LINES, TITLE_LINES = 100, 10


class ValueSet:
    """Keeps 128-bit hashes in order. Arrow's `is_in` would build its table anew for each batch.

    Keys may also be listed as a shard spells them.
    """

    def __init__(self, path: Path, field: pa.Field) -> None:
        self._has_short_keys, self.count = False, 0
        self._from_json = field.metadata == FROM_JSON
        hashes, lines = [np.zeros((0, 2), np.uint64)], [np.zeros(0, np.int32)]
        for values in _typed_values(path, field):
            for spelt in spellings(values) if field.name == KEY else [values]:
                hashes.append(self._hashes(spelt.drop_null()))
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

    def _hashes(self, values: pa.Array) -> Hashes:
        return hash_column(composed(without_point(values) if self._from_json else values))

    def _holds(self, values: pa.Array) -> NDArray[np.bool_]:
        hashes, found = self._hashes(values), np.zeros(len(values), bool)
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
            yield _in_type_of(field, blanks_as_nulls(values).drop_null())
        except pa.ArrowException as error:
            raise BuildError(
                f"'{field.name}' is {describe(field)}, which a value in {path} is not "
                f"({error}). Mend that value or, if it is a header, remove it."
            ) from None


def _in_type_of(field: pa.Field, values: pa.Array) -> pa.Array:
    if pa.types.is_null(field.type):  # no sample has a value, so none is listed
        return values
    names = class_names(field)
    if names and values.type == pa.string():
        numbers = {name: str(number) for number, name in enumerate(names)}
        values = pa.array([numbers.get(text, text) for text in values.to_pylist()], pa.string())
    if values.type == pa.string() and pa.types.is_integer(field.type):
        values = without_point(values)
    if values.type == pa.float64() and field.type == pa.string():
        return as_text(field.with_type(values.type), values)
    return values.cast(field.type)


def read_values(path: Path, column: str) -> Iterator[pa.Array]:
    if not path.is_file():
        raise BuildError(f"there is no file {path}. Relative paths start at {Path.cwd()}.")
    reader = READERS.get(Path(unpacked_name(path.name)).suffix.lower(), _from_text)
    try:
        yield from reader(path, column)
    except (BadFile, ValueError, EOFError, OSError, csv.Error, pa.ArrowException) as error:
        raise BuildError(
            f"{path} cannot be read ({error}). It should be text with one value a line, a "
            "Parquet file, or a .npy array of numbers or text without Python objects."
        ) from None


def _named(column: str, names: Iterable[str]) -> str | None:
    """Return what a table calls the column, if any. `dropped.parquet` has `key` for `__key__`."""
    spellings = {fold(name): name for name in sorted(names)}
    wanted = (fold(name) for name in (column, column.rpartition(".")[2].strip("_")))
    return next((spellings[name] for name in wanted if name in spellings), None)


def _unnamed(path: Path, column: str) -> BuildError:
    return BuildError(
        f"{path} has several columns, and none is named '{column}'. Give the one with the values "
        "that name, or keep only that. A file that ends in .txt has one value a line."
    )


def _lines(path: Path) -> Iterator[list[str]]:
    """Yield the lines that are not blank, some at a time."""
    for block in TextStream(str(path), None):
        yield list(filter(None, map(str.strip, block.decode().split("\n"))))


def _from_text(path: Path, column: str) -> Iterator[pa.Array]:
    return (pa.array(lines, pa.string()) for lines in _lines(path))


def _from_csv(path: Path, column: str) -> Iterator[pa.Array]:
    """Read a table whose header names the column, or else one cell a line."""
    head = next(_lines(path), [])[:HEAD_LINES]
    is_table = any(_have_cells(head, delimiter) for delimiter in ",;\t")
    top = ",".join(head[: TITLE_LINES if is_table else 1])
    if name := _named(column, re.split(r'[,;|\t"]', top)):
        yield from read_column(path, name)
    elif is_table:
        raise _unnamed(path, column)
    else:
        for lines in _lines(path):
            yield pa.array(map(_unquoted, lines), pa.string())


def _have_cells(lines: list[str], delimiter: str) -> bool:
    """Whether most of the lines have several cells."""
    return sum(len(row) > 1 for row in csv.reader(lines, delimiter=delimiter)) > len(lines) / 2


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell[0] == cell[-1] == '"' else cell


def _from_jsonl(path: Path, column: str) -> Iterator[pa.Array]:
    for lines in _lines(path):
        try:
            items = list(map(json.loads, lines))
        except json.JSONDecodeError as error:
            raise BuildError(f"a line of {path} is not JSON. Mend it: {error.doc[:100]}") from None
        yield _from_items(path, column, items)


def _from_json(path: Path, column: str) -> Iterator[pa.Array]:
    if next(_lines(path), [""])[0].startswith("["):
        yield _from_items(path, column, read_document(str(path)))
    else:
        yield from _from_jsonl(path, column)


def _from_items(path: Path, column: str, items: Iterable[object]) -> pa.Array:
    """Take JSON values, or objects with a field for the column, as text."""
    texts = []
    for item in items:
        name = _named(column, item) if isinstance(item, dict) else None
        value = item[name] if isinstance(item, dict) and name else item
        if isinstance(value, dict | list):
            raise BuildError(
                f"{path} has an item that is neither one value nor an object with one for "
                f"'{column}'. Mend it: {json.dumps(item)[:100]}"
            )
        texts.append(value if isinstance(value, str | None) else json.dumps(value))
    return pa.array(texts, pa.string())


def _from_npy(path: Path, column: str) -> Iterator[pa.Array]:
    array = np.lib.format.open_memmap(path, "c").reshape(-1)  # privately, as `map_file` does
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
        name = column if column in names else _named(column, names)
        if not name and len(names) != 1:
            raise _unnamed(path, column)
        for batch in table.iter_batches(ROWS_AT_ONCE, columns=[name] if name else names):
            yield recast(batch[0], plain_type(batch[0].type))


READERS = {
    ".csv": _from_csv,
    ".tsv": _from_csv,
    ".json": _from_json,
    ".jsonl": _from_jsonl,
    ".ndjson": _from_jsonl,
    ".npy": _from_npy,
    ".parquet": _from_parquet,
}
