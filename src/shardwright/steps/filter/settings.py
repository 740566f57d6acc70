"""Settings of the step `filter`."""

import os
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from shardwright.config.base import Local, Name, Settings, mistake
from shardwright.config.expression import Expression
from shardwright.config.step import Scalar, Shorthand

Operator = Literal[
    "==", "!=", "<", "<=", ">", ">=", "in", "not in",
    "contains", "not contains", "matches", "not matches", "is null", "is not null",
]  # fmt: skip

ORDERINGS = ("==", "!=", "<", "<=", ">", ">=")


class Comparison(Settings):
    """What a sample must pass. A null passes nothing but `is null`."""

    column: Name
    """The column to look at, or a field within it or within its JSON: `metadata.language`."""
    op: Operator
    """`in` and `not in` take a list. `contains` takes a piece of text, and `matches` a regular
    expression (RE2) that may match anywhere. `is null` and `is not null` take nothing."""
    value: Scalar | Annotated[list[Scalar], Field(min_length=1)] | None = None
    """What to compare with. Write a date as `2024-05-31`, and a class by its name or number."""
    values_file: Annotated[Name | None, Local(os.path.basename)] = None
    """For `in` and `not in`, in place of `value`: a file as `remove` takes it. Editing it converts
    every input again."""
    other_column: Name | None = None
    """Compare with this column, in place of `value`."""

    @model_validator(mode="after")
    def _operand_fits(self) -> "Comparison":
        given = [
            key
            for key in ("value", "values_file", "other_column")
            if getattr(self, key) is not None
        ]
        if self.op.endswith("null"):
            if given:
                raise mistake(given[0], f"does nothing for `{self.op}`. Remove it.")
        elif not given:
            raise mistake("value", "is required. To test for null, use `op: is null`.")
        elif len(given) > 1:
            raise mistake(given[1], f"cannot be combined with `{given[0]}`. Remove one.")
        elif self.values_file:
            if self.op not in ("in", "not in"):
                raise mistake("values_file", "needs `op: in` or `op: not in`.")
        elif self.other_column and self.op not in ORDERINGS:
            raise mistake("other_column", f"works only with {', '.join(ORDERINGS)}.")
        elif self.op in ("in", "not in") and not isinstance(self.value, list):
            raise mistake("value", f"`{self.op}` takes a list. {self._hint()}")
        elif self.op not in ("in", "not in") and isinstance(self.value, list):
            raise mistake("value", "a list needs `op: in` or `op: not in`.")
        return self

    def _hint(self) -> str:
        text = str(self.value)
        if os.path.isfile(text) or text.endswith((".txt", ".csv", ".npy", ".parquet")):
            return f"For the values in that file, write `values_file: {text}` in its place."
        return f"Write [{text}]."


Test = Annotated[
    Annotated[Expression, Tag("text")] | Annotated[Comparison, Tag("map")],
    Discriminator(lambda value: "text" if isinstance(value, str) else "map"),
]


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


class Filter(Shorthand):
    """Keeps the samples for which an SQL expression is true, `"width >= 256 OR lang = 'en'"`, or
    that pass a comparison, `{column: width, op: ">=", value: 256}`, or each of a list of those."""

    code = "shardwright.steps.filter.step:FilterStep"
    columns: Annotated[
        list[Test],
        Field(min_length=1),
        BeforeValidator(
            _one_or_many, json_schema_input_type=str | Comparison | list[str | Comparison]
        ),
    ]

    def sidecars(self, input_folders: Iterable[str]) -> list[str]:
        files = (test.values_file for test in self.columns if isinstance(test, Comparison))
        return [os.path.expanduser(file) for file in files if file]
