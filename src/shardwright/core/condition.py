"""Evaluates a user's SQL condition on record batches, for `where` and the step `filter`."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.expression import ARITHMETIC, Node, Reference, references
from shardwright.core.database import for_duckdb
from shardwright.core.samples import fields
from shardwright.core.samples.columns import as_mask, class_names, is_number, user_fields
from shardwright.util.errors import BuildError, suggest
from shardwright.util.sql import cause_of, connect, pointer

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

OPENING = "CREATE OR REPLACE TABLE answer AS SELECT ("
ORDERINGS = ("COMPARE_LESSTHAN", "COMPARE_GREATERTHAN", "COMPARE_BETWEEN")
LOGIC = (None, "OPERATOR_NOT", "CONJUNCTION_AND", "CONJUNCTION_OR")
AS_NUMBER = "nullif(TRY_CAST({0} AS DOUBLE), 'nan'::DOUBLE)"
AS_NUMBER_OR_TEXT = f"""if({{0}} != 'NaN', (
    {AS_NUMBER}, coalesce(TRY_CAST({{0}} AS HUGEINT), 0), if({AS_NUMBER} IS NULL, {{0}}, '')
), NULL)"""
"""A row that orders numbers as numbers, long ids too, and others, such as dates, as text."""
AS_INTEGER_OR_HALF = f"""TRY_CAST(CASE
    WHEN abs({AS_NUMBER}) > 1e20 THEN (sign({AS_NUMBER}) * 1e20)::VARCHAR
    WHEN {AS_NUMBER} = floor({AS_NUMBER}) THEN {{0}}
    ELSE (floor({AS_NUMBER}) + 0.5)::VARCHAR
END AS DECIMAL(38, 1))"""
"""Compares with a 64-bit integer as the number itself does. A double has too few digits."""


class Evaluator:
    """Evaluates expressions over Arrow arrays."""

    @cached_property
    def _connection(self) -> "DuckDBPyConnection":
        # 0 / 0 is then null, and not a NaN that passes every threshold.
        connection = connect(ieee_floating_point_ops="false")
        return connection.execute(
            "SET errors_as_json = true; SET error_on_division_by_zero = false"
        )

    def evaluate(
        self,
        expression: str,
        operands: Mapping[str, pa.Array],
        fault: Callable[[str, int], BuildError],
    ) -> pa.Array:
        """`fault` makes the error from DuckDB's message and the byte of the expression."""
        import duckdb

        table = pa.table({name: for_duckdb(values) for name, values in operands.items()})
        try:
            self._connection.register("operands", table)
            # Only `execute` says where an error is, and only `sql` gives Arrow without a copy.
            self._connection.execute(f"{OPENING}{expression}\n) FROM operands")
            return self._connection.sql("FROM answer").to_arrow_table()[0].combine_chunks()
        except duckdb.Error as error:
            message, byte = cause_of(error)
            raise fault(message, (byte or 0) - len(OPENING)) from None


class Condition:
    """One expression. NaN counts as null in it, where SQL would put it above every number."""

    def __init__(self, text: str) -> None:
        self.text, self._references, self._evaluator = text, references(text), Evaluator()
        self.columns = list(dict.fromkeys(reference.name for reference in self._references))
        """The columns and nested fields that it names."""

    def holds(self, batch: pa.RecordBatch) -> NDArray[np.bool_]:
        """Return the rows for which it is true. An empty batch checks its names and types."""
        found = {reference.name: self._find(batch, reference) for reference in self._references}
        operands, sql = {"row": pa.nulls(len(batch))}, _Rewritten(self.text)
        for number, reference in enumerate(self._references):
            field, values, _ = found[reference.name]
            operands[f"c{number}"] = self._operand(reference, field, values)
            sql.replace(reference, _reading(reference, found).format(f"c{number}"))
        truth = self._evaluator.evaluate(
            str(sql), operands, lambda message, byte: self._mistake(message, sql.origin(byte))
        )
        if truth.type not in (pa.bool_(), pa.null()) or len(truth) != len(batch):
            raise self._mistake("this is not true or false for each sample. Compare it", 0)
        return as_mask(truth.cast(pa.bool_()))

    def _find(self, batch: pa.RecordBatch, reference: Reference) -> fields.NestedValues:
        try:
            return fields.find(batch, reference.name)
        except BuildError as error:
            names = ", ".join(field.name for field in user_fields(batch.schema)[:100])
            raise BuildError(
                *error.args,
                *pointer(self.text, reference.start),
                f"  The columns are: {names}. Text goes in 'single quotes'.",
            ) from None

    def _operand(self, reference: Reference, field: pa.Field, values: pa.Array) -> pa.Array:
        if pa.types.is_floating(field.type):
            values = for_duckdb(values)
            return pc.if_else(pc.is_nan(values), None, values)
        classes, named = class_names(field), _literals(reference.peers, "STRING")
        if not (classes and named):
            narrow = pa.types.is_integer(field.type) and field.type.bit_width < 64
            return values.cast(pa.int64()) if narrow else values  # `width * height` must fit
        for name in named:
            if name not in classes:
                problem = f"'{field.name}' has no class '{name}'. {suggest(name, classes)}"
                raise BuildError(problem, *pointer(self.text, reference.start))
        return fields.as_text(field, values)

    def _mistake(self, problem: str, byte: int) -> BuildError:
        return BuildError(f"{problem.rstrip('.')}:", *pointer(self.text, byte))


class _Rewritten:
    """An expression whose references are replaced, from left to right."""

    def __init__(self, text: str) -> None:
        self._source, self._written = text.encode(), b""
        self._starts, self._origins = [0], [0]
        """Where each piece starts, here and in the source. Every second one is a replacement."""

    def replace(self, reference: Reference, sql: str) -> None:
        self._written += self._source[self._origins[-1] : reference.start]
        self._starts.append(len(self._written))
        self._written += f" {sql} ".encode()
        self._starts.append(len(self._written))
        self._origins += [reference.start, reference.stop]

    def origin(self, byte: int) -> int:
        """Return the byte of the user's text that one of this stands for."""
        piece = max(bisect_right(self._starts, byte) - 1, 0)
        return self._origins[piece] + (0 if piece % 2 else byte - self._starts[piece])

    def __str__(self) -> str:
        return (self._written + self._source[self._origins[-1] :]).decode()


def _literals(nodes: list[Node], *kinds: str) -> list[str]:
    literals = (node["literal"] for node in nodes if node["class"] == "CONSTANT")
    return [literal.get("text", "") for literal in literals if literal["kind"] in kinds]


def _reading(reference: Reference, found: Mapping[str, fields.NestedValues]) -> str:
    """Return the SQL that reads an operand `{0}`. A JSON value is typed by its place."""

    def from_json(name: str) -> bool:
        return found[name].field.metadata == fields.FROM_JSON

    if not from_json(reference.name):
        return "{0}"
    if reference.parent.get("type") in LOGIC or _literals(reference.peers, "BOOLEAN"):
        return "TRY_CAST({0} AS BOOLEAN)"
    if any(abs(int(text)) >= 2**53 for text in _literals(reference.peers, "INTEGER")):
        return "TRY_CAST({0} AS HUGEINT)"
    names = [".".join(peer.get("column_names", ())) for peer in reference.peers]
    all_json = all(name in found and from_json(name) for name in names)
    if all_json and reference.parent["type"].startswith(ORDERINGS):
        return AS_NUMBER_OR_TEXT
    others = {*names} - {reference.name}
    integers = {name for name in found if found[name].field.type in (pa.int64(), pa.uint64())}
    if others and others <= integers and reference.parent["type"].startswith("COMPARE_"):
        return AS_INTEGER_OR_HALF
    numeric = (
        reference.in_arithmetic
        or _literals(reference.peers, "INTEGER", "NUMERIC")
        or any(name in found and is_number(found[name].field.type) for name in names)
        or any(peer.get("function_name") in ARITHMETIC for peer in reference.peers)
    )
    return AS_NUMBER if numeric else "{0}"
