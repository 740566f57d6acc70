"""Gives a column of text a type only where every cell can be told again from its value."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.formats.text.file import EXACT_IN_FLOAT

INTEGER = r"^(0|-?[1-9][0-9]*)$"
NUMBER = r"^-?(0|[1-9][0-9]*)(\.(0|[0-9]*[1-9]))?([eE][-+][0-9]+)?$"
QUANTITY = r"^ *[-+]?(0|[1-9][0-9]{0,14})([.,][0-9]+)*([eE][-+][0-9]+)? *$"
BOOLEANS = ("true", "false", "True", "False", "TRUE", "FALSE")


def kind_of(cells: pa.Array, decimal: str | None) -> str | None:
    """`bool`, `int`, `long` (too large for a float), `float` or `text`; None if all are empty."""
    cells = cells.filter(pc.not_equal(cells, ""))
    if not len(cells):
        return None
    if len(cells) > 64 and kind_of(cells[:64], decimal) == "text":
        return "text"
    if _all(pc.is_in(cells, pa.array(BOOLEANS))):
        return "bool"
    if _all(pc.match_substring_regex(cells, INTEGER)):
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
    """Up to 15 digits always survive. Longer numbers do if they are a float's shortest form."""
    risky = numbers.filter(pc.match_substring_regex(numbers, r"[eE]|.{16}"))
    risky = risky.filter(pc.not_equal(risky, risky.cast(pa.float64()).cast(pa.string())))
    if not len(risky):
        return True
    from decimal import Decimal

    return all(Decimal(repr(float(text))) == Decimal(text) for text in risky.to_pylist())


def mostly_numbers(cells: pa.Array) -> bool:
    """Whether a person would take the first cells for quantities. `007` is a name."""
    cells = cells[:64].filter(pc.not_equal(cells[:64], ""))
    numeric = pc.match_substring_regex(cells, QUANTITY)
    return 2 * numeric.true_count > len(cells)


def _all(flags: pa.Array) -> bool:
    return pc.all(flags).as_py()


def common_type(kinds: Collection[str]) -> pa.DataType:
    for allowed, kind in (
        ({"bool"}, pa.bool_()),
        ({"int", "long"}, pa.int64()),
        ({"int", "float"}, pa.float64()),
    ):
        if kinds and set(kinds) <= allowed:
            return kind
    return pa.string()


def parse(cells: pa.Array, kind: pa.DataType, decimal: str | None) -> pa.Array:
    """An empty cell stays empty text, but is a missing number or boolean."""
    if kind == pa.string():
        return cells
    if decimal == ",":
        cells = pc.replace_substring(cells, ",", ".")
    return pc.if_else(pc.equal(cells, ""), None, cells).cast(kind)
