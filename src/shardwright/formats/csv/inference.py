"""Gives a column of text a type only where every cell can be told again from its value."""

from collections.abc import Collection
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.samples.columns import joined_bytes
from shardwright.formats.text.file import EXACT_IN_FLOAT

INTEGER = r"^(0|-?[1-9][0-9]*)$"
NUMBER = r"^-?(0|[1-9][0-9]*)(\.(0|[0-9]*[1-9]))?([eE][-+][0-9]+)?$"
QUANTITY = r"^ *[-+]?(0|[1-9][0-9]{0,14})([.,][0-9]+)*([eE][-+][0-9]+)? *$"
BOOLEANS = ("true", "false", "True", "False", "TRUE", "FALSE")
FIRST_CELLS = 64


def kind_of(cells: pa.Array, decimal: str | None) -> str | None:
    """Name the cells' kind: `bool`, `int`, `long` (too large for a float), `float` or `text`.

    It is None if all are empty.
    """
    if cells.null_count or not pc.min(pc.binary_length(cells)).as_py():
        cells = cells.filter(pc.not_equal(cells, ""))
    if not len(cells):
        return None
    # The first cells rule out most kinds at little cost.
    first = kind_of(cells[:FIRST_CELLS], decimal) if len(cells) > FIRST_CELLS else None
    if first == "text":
        return "text"
    if first in (None, "bool") and _all(pc.is_in(cells, pa.array(BOOLEANS))):
        return "bool"
    if first != "float" and _all(pc.match_substring_regex(cells, INTEGER)):
        try:
            low, high = pc.min_max(cells.cast(pa.int64())).as_py().values()
        except pa.ArrowInvalid:
            return "text"
        return "long" if max(-low, high) > EXACT_IN_FLOAT else "int"
    if pc.any(pc.equal(cells, "-0")).as_py():
        return "text"
    if decimal == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return "text"
        cells = pc.replace_substring(cells, ",", ".")
    return "float" if _all(pc.match_substring_regex(cells, NUMBER)) and _exact(cells) else "text"


def _exact(numbers: pa.Array) -> bool:
    """Whether floats hold the numbers: all of up to 15 digits, and a float's own shortest form."""
    characters = bytes(joined_bytes(numbers))
    is_long = pc.greater(pc.binary_length(numbers), 15)
    if b"e" in characters or b"E" in characters:
        risky = numbers.filter(pc.or_(is_long, pc.match_substring_regex(numbers, "[eE]")))
    else:
        risky = numbers.filter(is_long)
    risky = risky.filter(pc.not_equal(risky, risky.cast(pa.float64()).cast(pa.string())))
    return all(Decimal(repr(float(text))) == Decimal(text) for text in risky.to_pylist())


def mostly_numbers(cells: pa.Array) -> bool:
    """Whether a person would take the first cells for quantities. `007` is a name."""
    cells = cells[:FIRST_CELLS].filter(pc.not_equal(cells[:FIRST_CELLS], ""))
    numeric = pc.match_substring_regex(cells, QUANTITY)
    return 2 * numeric.true_count > len(cells)


def _all(flags: pa.Array) -> bool:
    return pc.all(flags).as_py()


def common_type(kinds: Collection[str]) -> pa.DataType:
    """Choose the type that holds cells of all these kinds."""
    for allowed, kind in (
        ({"bool"}, pa.bool_()),
        ({"int", "long"}, pa.int64()),
        ({"int", "float"}, pa.float64()),
    ):
        if kinds and set(kinds) <= allowed:
            return kind
    return pa.string()


def parse(cells: pa.Array, kind: pa.DataType, decimal: str | None) -> pa.Array:
    """Cast cells to `kind`. An empty one stays empty text, but is a missing number or boolean."""
    if kind == pa.string():
        return cells
    if decimal == ",":
        cells = pc.replace_substring(cells, ",", ".")
    return pc.if_else(pc.equal(cells, ""), None, cells).cast(kind)
