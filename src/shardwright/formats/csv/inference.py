"""Gives a column of text a type only where every cell can be told again from its value."""

from collections.abc import Collection
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.samples.columns import joined_bytes
from shardwright.core.samples.nested import lists_of
from shardwright.formats.text.file import EXACT_IN_FLOAT

NUMBER = r"-?(0|[1-9][0-9]*)(\.(0|[0-9]*[1-9]))?([eE][-+][0-9]+)?"
QUANTITY = r"^ *[-+]?(0|[1-9][0-9]{0,14})([.,][0-9]+)*([eE][-+][0-9]+)? *$"
BOOLEANS = ("true", "false", "True", "False", "TRUE", "FALSE")


def kind_of(cells: pa.Array, decimal: str | None) -> str | None:
    """Name the cells' kind: `bool`, `int`, `long` (too large for a float), `float` or `text`.

    It is None if all are empty.
    """
    if cells.null_count or not pc.min(pc.binary_length(cells)).as_py():
        cells = cells.filter(pc.not_equal(cells, ""))
    if not len(cells):
        return None
    if cells[0].as_py() in BOOLEANS:
        return "bool" if _all(pc.is_in(cells, pa.array(BOOLEANS))) else "text"
    characters = bytes(joined_bytes(cells))
    has_exponent = b"e" in characters or b"E" in characters
    if not has_exponent and (decimal or ".").encode() not in characters:
        return _integer_kind(cells)
    if decimal == ",":
        if b"." in characters:
            return "text"
        cells = pc.replace_substring(cells, ",", ".")
    if b" " in characters or not _are_numbers(cells) or pc.equal(cells, "-0").true_count:
        return "text"
    # Up to 15 digits always fit a float, unless an exponent takes them out of its range.
    risky = pc.greater(pc.binary_length(cells), 15)
    if has_exponent:
        risky = pc.or_(risky, pc.match_substring_regex(cells, "[eE]"))
    return "text" if risky.true_count and not _fit_floats(cells.filter(risky)) else "float"


def _are_numbers(cells: pa.Array) -> bool:
    """Match cells without spaces as one line, which takes under half as long as one by one."""
    line = pc.binary_join(lists_of([len(cells)], cells), " ")
    return _all(pc.match_substring_regex(line, f"^{NUMBER}( {NUMBER})*$"))


def _integer_kind(cells: pa.Array) -> str:
    try:
        numbers = cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return "text"
    if not numbers.cast(pa.string()).equals(cells):  # such as 007
        return "text"
    low, high = pc.min_max(numbers).as_py().values()
    return "long" if max(-low, high) > EXACT_IN_FLOAT else "int"


def _fit_floats(numbers: pa.Array) -> bool:
    """Whether each number equals the shortest form of the float that is nearest to it."""
    respelt = numbers.filter(pc.not_equal(numbers, numbers.cast(pa.float64()).cast(pa.string())))
    return all(Decimal(repr(float(text))) == Decimal(text) for text in respelt.to_pylist())


def mostly_numbers(cells: pa.Array) -> bool:
    """Whether a person would take the first cells for quantities. `007` is a name."""
    cells = cells[:64].filter(pc.not_equal(cells[:64], ""))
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
