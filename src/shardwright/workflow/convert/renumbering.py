"""Warns of classes whose numbers are not those that they had in the last result."""

import math
from collections.abc import Iterator

import yaml

from shardwright.config.dataset import Dataset
from shardwright.core.samples.columns import class_names
from shardwright.workflow.schemas import Schemas

MOST_NAMED = 10

Classes = dict[str, list[str]]
"""The names of the classes in order, by column."""


def renumbering_warnings(
    dataset: Dataset, schemas: Schemas, before: Classes, now: Classes
) -> Iterator[str]:
    """Say which classes moved because others came or went.

    Another order of the same classes is the user's choice.
    """
    settable = None  # the classes that `source.classes` numbers
    if "classes" in type(dataset.source).model_fields and "label" in schemas.source.names:
        settable = class_names(schemas.source.field("label"))
    for column, new in now.items():
        old = before.get(column, [])
        numbers = {name: number for number, name in enumerate(new)}
        moves = [
            f"{name!r} from {was} to {numbers[name]}"
            for was, name in enumerate(old)
            if numbers.get(name, was) != was
        ]
        if not moves or set(old) == set(new):
            continue
        named = ", ".join(moves[:MOST_NAMED])
        if len(moves) > MOST_NAMED:
            named += f" and {len(moves) - MOST_NAMED:,} more"
        warning = f"The classes of '{column}' have other numbers than in the last result: {named}."
        if new == settable:
            line = _classes_line(list(dict.fromkeys([*old, *new])))
            warning += f" To keep the old numbers, put this under `source` and build again: {line}"
        yield warning


def _classes_line(names: list[str]) -> str:
    """One line of YAML. Every name is quoted, and what a terminal would not show is escaped."""
    listed = yaml.safe_dump(
        names,
        default_flow_style=True,
        default_style='"',
        allow_unicode=all(name.isprintable() for name in names),
        width=math.inf,
    )
    return f"classes: {listed.strip()}"
