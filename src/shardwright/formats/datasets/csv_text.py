"""Keeps as text the CSV columns that the loader's numbers would change.

The loader guesses types anew for each chunk of rows, turns 007 into 7 and rounds long integers
next to a gap. So each file is read twice side by side, once with every column as text.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from shardwright.formats.datasets.loader import DatasetsLoader

LEADING_ZERO = r"^\s*[+-]?0\d"
LONG_INTEGER = r"^\s*[+-]?\d{16,}\s*$"


def tables(loader: "DatasetsLoader", path: str, text_columns: set[str]) -> Iterator[pa.Table]:
    texts: Iterator[pa.Table] | None = None
    for typed in loader.tables(path):
        if texts is None:
            texts = loader.text_tables(path, typed.column_names)
        text = next(texts)
        yield pa.table(
            {
                name: text[name] if name in text_columns else _faithful(typed[name], text[name])
                for name in typed.column_names
            }
        )


def _faithful(typed: pa.ChunkedArray, text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Choose the loader's column if it changes no value, and else the text."""
    if typed.null_count == len(typed):
        return pa.nulls(len(typed))
    if pa.types.is_boolean(typed.type):
        return typed
    patterns = {pa.int64(): LEADING_ZERO, pa.float64(): f"{LEADING_ZERO}|{LONG_INTEGER}"}
    pattern = patterns.get(typed.type)
    if pattern is None or pc.any(pc.match_substring_regex(text, pattern)).as_py():
        return text
    return typed


def clashing(schemas: Iterable[pa.Schema]) -> set[str]:
    """Find the columns whose guessed types have nothing in common but text."""
    kinds: dict[str, set[pa.DataType]] = {}
    for schema in schemas:
        for field in schema:
            if field.type != pa.null():
                kinds.setdefault(field.name, set()).add(field.type)
    numbers = {pa.int64(), pa.float64()}
    return {name for name, own in kinds.items() if len(own) > 1 and own != numbers}
