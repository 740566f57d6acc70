"""The step `filter`."""

import functools
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.types import is_floating, is_temporal

from shardwright.config.step import Scalar
from shardwright.core.condition import Condition, Evaluator
from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.core.samples import fields
from shardwright.core.samples.columns import as_mask, class_names, describe
from shardwright.core.step import Step
from shardwright.formats.table.values import ValueSet
from shardwright.steps.filter.settings import Comparison, Filter
from shardwright.util.errors import BuildError, suggest

SQL = {
    "==": "a = b",
    "!=": "a != b",
    "<": "a < b",
    "<=": "a <= b",
    ">": "a > b",
    ">=": "a >= b",
    "contains": "contains(a, b)",
    "matches": "regexp_matches(a, b)",
}
"""Each `op` as an expression of the column `a` and its operand `b`."""


class FilterStep(Step[Filter]):
    finds_fields = True

    def __init__(self, settings: Filter, context: Context) -> None:
        super().__init__(settings, context)
        self._value_set, self._condition = functools.cache(ValueSet), functools.cache(Condition)
        self._evaluator = Evaluator()

    def reads(self) -> Iterator[str]:
        for test in self.settings.columns:
            if isinstance(test, str):
                yield from self._condition(test).columns
            else:
                yield from filter(None, [test.column, test.other_column])

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        for test in self.settings.columns:
            if isinstance(test, str):
                fails, text = ~self._condition(test).holds(batch), " ".join(test.split())
            else:
                passes, faults = self._passes(batch, test)
                batch = ledger.drop_rows(batch, faults, "rejected")
                fails, text = ~np.delete(as_mask(passes), list(faults)), _as_text(test)
            batch = ledger.drop(batch, fails, "filtered", f"fails the filter {text}")
        return batch

    def _passes(self, batch: pa.RecordBatch, test: Comparison) -> tuple[pa.Array, dict[int, str]]:
        """Return each row's outcome (null for a null), and why some rows cannot be compared."""
        field, values, faults = fields.find(batch, test.column, _type_in_json(batch, test))
        if test.op.endswith("null"):
            return values.is_null() if test.op == "is null" else values.is_valid(), faults
        if pa.types.is_null(field.type):
            return values.is_valid(), faults
        if test.other_column:
            other = fields.find(batch, test.other_column, _nearest_in_json(field.type))
            _check_comparable(field, other.field)
            return self._evaluate(test, values, other.values), faults | other.faults
        if test.values_file:
            listed = self._value_set(Path(test.values_file).expanduser(), field).holds(values)
        elif isinstance(test.value, list):
            listed = _listed(field, test.value, values)
        else:
            assert test.value is not None
            if test.op.endswith(("contains", "matches")):
                _check_search(field, test.op, test.value)
            operand = pa.repeat(_operand(field, test.value)[0], len(values))
            return self._evaluate(test, values, operand), faults
        return pa.array(listed == (test.op == "in"), mask=as_mask(values.is_null())), faults

    def _evaluate(self, test: Comparison, a: pa.Array, b: pa.Array) -> pa.Array:
        op = test.op.removeprefix("not ")
        expression = SQL[op] if op == test.op else f"NOT {SQL[op]}"
        if op == "matches":  # a constant pattern is compiled once
            pattern = str(test.value).replace("'", "''")
            expression = expression.replace("b)", f"'{pattern}')")
        if floats := [name for name, side in [("a", a), ("b", b)] if is_floating(side.type)]:
            has_nan = " OR ".join(f"isnan({name})" for name in floats)
            expression = f"if({has_nan}, {op == '!='} AND (a = b) IS NOT NULL, {expression})"

        def fault(message: str, _: int) -> BuildError:
            return BuildError(f"{_as_text(test)} cannot be tested ({message}).")

        return self._evaluator.evaluate(expression, {"a": a, "b": b}, fault).cast(pa.bool_())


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
        return _nearest_in_json(fields.find(batch[:0], test.other_column, pa.float64()).field.type)
    if test.values_file:
        return fields.ID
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


def _listed(field: pa.Field, options: list[Scalar], values: pa.Array) -> NDArray[np.bool_]:
    operands = [_operand(field, value) for value in options]
    if any(operand.type != field.type for operand in operands):
        raise BuildError(f"'{field.name}' is {describe(field)}, which cannot hold {options}.")
    kind = pa.float32() if field.type == pa.float16() else field.type
    return as_mask(pc.is_in(values.cast(kind), pa.concat_arrays(operands).cast(kind)))


def _check_search(field: pa.Field, op: str, pattern: Scalar) -> None:
    if field.type != pa.string():
        raise BuildError(f"`{op}` needs text, but '{field.name}' is {describe(field)}.")
    try:
        if op.endswith("matches"):
            pc.match_substring_regex(pa.array([""]), str(pattern))
    except pa.ArrowInvalid as error:
        raise BuildError(f"{pattern!r} cannot be searched for ({error}).") from None


def _check_comparable(one: pa.Field, other: pa.Field) -> None:
    """Refuse two columns that SQL would compare only by converting one of them."""
    kinds = one.type, other.type
    plain = not any(map(pa.types.is_nested, kinds))
    alike = one.type == other.type or pa.null() in kinds
    if not (plain and (alike or all(map(_is_number, kinds)) or all(map(is_temporal, kinds)))):
        hint = "`cast` one of them first" if plain else "Compare them in a `python` step"
        raise BuildError(
            f"'{one.name}' is {describe(one)} and '{other.name}' is {describe(other)}, which "
            f"cannot be compared. {hint}."
        )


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
