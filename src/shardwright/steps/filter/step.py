"""The step `filter`."""

import functools
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.step import Scalar
from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import as_mask, class_names, describe
from shardwright.core.step import Step
from shardwright.steps import nested
from shardwright.steps.filter.settings import Comparison, Filter
from shardwright.steps.filter.value_file import ValueSet
from shardwright.util.errors import BuildError, suggest

ORDERINGS = {
    "==": pc.equal,
    "!=": pc.not_equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
}
SEARCHES = {"contains": pc.match_substring, "matches": pc.match_substring_regex}
EXACT_INTEGER = pa.decimal128(20)
"""Holds every int64 and every uint64."""


class FilterStep(Step[Filter]):
    def __init__(self, settings: Filter, context: Context) -> None:
        super().__init__(settings, context)
        self._value_set = functools.cache(ValueSet)

    def reads(self) -> list[str]:
        names = (
            name for test in self.settings.columns for name in (test.column, test.other_column)
        )
        return [column for name in names for column in nested.possible_columns(name or "")]

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        for test in self.settings.columns:
            passes, faults = self._passes(batch, test)
            batch = ledger.drop_rows(batch, faults, "rejected")
            fails = ~np.delete(as_mask(passes), list(faults))
            batch = ledger.drop(batch, fails, "filtered", f"fails the filter {_as_text(test)}")
        return batch

    def _passes(self, batch: pa.RecordBatch, test: Comparison) -> tuple[pa.Array, dict[int, str]]:
        """Return each row's outcome (null for a null), and why some rows cannot be compared."""
        field, values, faults = nested.find(batch, test.column, _type_in_json(batch, test))
        if test.op.endswith("null"):
            return values.is_null() if test.op == "is null" else values.is_valid(), faults
        if test.other_column:
            other = nested.find(batch, test.other_column, _nearest_in_json(field.type))
            return _compare_columns(field, values, test.op, other), faults | other.faults
        if test.values_file and not pa.types.is_null(field.type):
            listed = self._value_set(Path(test.values_file).expanduser(), field).holds(values)
            return pa.array(listed == (test.op == "in"), mask=as_mask(values.is_null())), faults
        return _compare_with_value(field, values, test), faults


def _as_text(test: Comparison) -> str:
    if test.other_column:
        operand = test.other_column
    elif test.values_file:
        operand = Path(test.values_file).name
    else:
        operand = "" if test.value is None else repr(test.value)
    return f"{test.column} {test.op} {operand}".rstrip()


def _type_in_json(batch: pa.RecordBatch, test: Comparison) -> pa.DataType | None:
    """Return the type that a value in JSON must have to be compared with the operand."""
    if test.other_column:
        return _nearest_in_json(nested.find(batch[:0], test.other_column, pa.float64()).field.type)
    if test.values_file:
        return nested.ID
    if test.value is None:
        return None
    first = test.value[0] if isinstance(test.value, list) else test.value
    if isinstance(test.value, list) and float in map(type, test.value):
        return pa.float64()
    if isinstance(first, str) and test.op[0] in "<>" and re.fullmatch(r"-?[\d.]+e-?\d+", first):
        return pa.float64()  # YAML leaves 1e-3 as text
    return {bool: pa.bool_(), str: pa.string(), int: pa.int64()}.get(type(first), pa.float64())


def _nearest_in_json(kind: pa.DataType) -> pa.DataType:
    return kind if kind in (pa.string(), pa.bool_()) else pa.float64()


def _compare_with_value(field: pa.Field, values: pa.Array, test: Comparison) -> pa.Array:
    if pa.types.is_null(field.type):
        return pa.nulls(len(values), pa.bool_())
    assert test.value is not None
    op = test.op.removeprefix("not ")
    if isinstance(test.value, list):
        options = [_operand(field, value) for value in test.value]
        if any(option.type != field.type for option in options):
            raise BuildError(
                f"'{field.name}' is {describe(field)}, which cannot hold {test.value}."
            )
        found = pc.is_in(_widened(values), _widened(pa.concat_arrays(options)))
        found = pc.if_else(values.is_valid(), found, None)
    elif op in SEARCHES:
        found = _search(values, field, op, test.value)
    else:
        found = _compare(values, op, pa.repeat(_operand(field, test.value)[0], len(values)))
    return found if op == test.op else pc.invert(found)


def _search(values: pa.Array, field: pa.Field, op: str, pattern: Scalar) -> pa.Array:
    if field.type != pa.string():
        raise BuildError(f"`{op}` needs text, but '{field.name}' is {describe(field)}.")
    text = _operand(field, pattern)[0].as_py()
    try:
        SEARCHES[op](pa.array([""]), text)  # with no rows, Arrow would not look at the pattern
    except pa.ArrowInvalid as error:
        raise BuildError(f"{text!r} cannot be searched for ({error}).") from None
    return SEARCHES[op](values, text)


def _compare_columns(
    one: pa.Field, values: pa.Array, op: str, right: nested.NestedValues
) -> pa.Array:
    other = right.field
    if pa.null() in (one.type, other.type):
        return pa.nulls(len(values), pa.bool_())
    try:
        return _compare(values, op, right.values)
    except pa.ArrowException:
        plain = not (pa.types.is_nested(one.type) or pa.types.is_nested(other.type))
        hint = "`cast` one of them first" if plain else "Compare them in a `python` step"
        raise BuildError(
            f"'{one.name}' is {describe(one)} and '{other.name}' is {describe(other)}, which "
            f"cannot be compared. {hint}."
        ) from None


def _compare(left: pa.Array, op: str, right: pa.Array) -> pa.Array:
    if left.type != right.type and _is_number(left.type) and _is_number(right.type):
        whole = pa.types.is_integer(left.type) and pa.types.is_integer(right.type)
        common = EXACT_INTEGER if whole else pa.float64()
        left, right = left.cast(common, safe=False), right.cast(common, safe=False)
    return ORDERINGS[op](_widened(left), _widened(right))


def _operand(field: pa.Field, value: Scalar) -> pa.Array:
    """Cast a value to the column's type, so that 0.7 equals a float32 0.7. A number that this
    type cannot hold, such as 2.5 for integers, is float64."""
    kind, names = field.type, class_names(field)
    if names is not None and isinstance(value, str):
        if value not in names:
            raise BuildError(f"'{field.name}' has no class '{value}'. {suggest(value, names)}")
        value = names.index(value)
    if kind == pa.string() and not isinstance(value, str):
        raise BuildError(
            f"'{field.name}' is text, but {value} is not. Put the value in quotes, or `cast` the "
            "column first to compare numbers."
        )
    # By way of text, because YAML leaves dates, and numbers like 1e-3, as text.
    text = pa.array([str(value)])
    with suppress(pa.ArrowException):
        return text.cast(kind)
    with suppress(pa.ArrowException):
        if _is_number(kind):
            return text.cast(pa.float64())
        if pa.types.is_timestamp(kind) and kind.tz:
            return pc.assume_timezone(text.cast(pa.timestamp(kind.unit)), kind.tz)
    raise BuildError(
        f"'{field.name}' is {describe(field)}, which cannot be compared with {value!r}."
    )


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _widened(values: pa.Array) -> pa.Array:
    """Widen half floats, which Arrow cannot compare."""
    return values.cast(pa.float32()) if values.type == pa.float16() else values
