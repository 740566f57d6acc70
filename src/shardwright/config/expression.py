"""Parses a user's SQL expression, and refuses one that depends on anything but its sample."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator

from shardwright.config.base import Name
from shardwright.util.errors import BuildError
from shardwright.util.sql import connect, pointer, syntax_tree

Node = dict[str, Any]
"""A node of DuckDB's syntax tree."""

OPENING = "SELECT ("
PLAIN_SELECT = {"type", "cte_map", "select_list", "from_table", "aggregate_handling"}
REFUSED_NODES = {
    "SUBQUERY": "a query",
    "WINDOW": "a window function",
    "STAR": "`*` for columns",
    "PARAMETER": "a parameter",
    "POSITIONAL_REFERENCE": "a column's number",
}
UNSTABLE = re.compile(r"age|ago|hash|getvariable|local(time|timestamp)|(current|pg)_\w+")
"""Functions that go by the clock, the session or DuckDB's version, and are not marked volatile."""
CONSTANTS = ("pi", "list_value", "list_pack", "map")
ARITHMETIC = (
    "+", "-", "*", "/", "//", "%", "**", "^", "abs", "round", "floor", "ceil", "sqrt", "pow",
    "power", "exp", "ln", "log", "log2", "log10", "least", "greatest",
)  # fmt: skip
MANY_ROWS = ("unnest", "unlist", "generate_subscripts", "regexp_split_to_table")


class BadExpression(BuildError, ValueError):
    """Pydantic takes it for a mistake in the config, and it keeps its lines."""


@dataclass(frozen=True)
class Reference:
    """One place where an expression names a column, or a field within one."""

    name: str
    start: int
    stop: int
    """These two count bytes."""
    parent: Node

    @property
    def peers(self) -> list[Node]:
        """What it is compared with, and itself."""
        compares = self.parent.get("type", "").startswith(("COMPARE_", "OPERATOR_COALESCE"))
        return list(_children(self.parent)) if compares else []

    @property
    def in_arithmetic(self) -> bool:
        return self.parent.get("function_name") in ARITHMETIC


def _children(value: Any) -> Iterator[Node]:
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict) and "class" in item:
            yield item
        elif isinstance(item, dict | list):
            yield from _children(item)


@functools.cache
def references(text: str) -> list[Reference]:
    """Return the references to columns, from left to right, or raise `BadExpression`."""
    if not text.strip():
        raise _mistake(text, 0, "it is empty")
    tree = syntax_tree(f"{OPENING}{text}\n)")
    if tree["error"]:
        byte = int(tree.get("position", 0)) - len(OPENING)
        ended = byte > len(text.encode())
        raise _mistake(text, byte, "it ends too early" if ended else tree["error_message"])
    select = tree["statements"][0]["node"]
    alone = len(tree["statements"]) == 1 and select.keys() <= PLAIN_SELECT
    if not alone or select["from_table"]["type"] != "EMPTY" or len(select["select_list"]) > 1:
        raise _mistake(text, 0, "it is more than one expression")
    found = {each.start: each for each in _walk(text, select["select_list"][0], {}, set())}
    return [found[start] for start in sorted(found)]


def _walk(text: str, node: Node, parent: Node, variables: set[str]) -> Iterator[Reference]:
    """Check a node and all below it. `variables` are those of the lambdas around it."""
    start = node.get("query_location", 0) - len(OPENING)
    if node["class"] in REFUSED_NODES:
        raise _mistake(text, start, f"it cannot hold {REFUSED_NODES[node['class']]}")
    if node["class"] == "FUNCTION" and node.get("schema") not in (None, "main"):
        raise _mistake(text, start, f"write `{node['function_name']}({node['schema']})`")
    if name := _unstable_function(node):
        raise _mistake(text, start, f"`{name}` can differ between two builds, so write a value")
    if node.get("function_name", "").lower() in MANY_ROWS:
        raise _mistake(text, start, "this makes several rows. For a list, write `'a' IN tags`")
    if node["class"] == "COLUMN_REF" and node["column_names"][0] not in variables:
        stop = start + node["query_location_length"]
        yield Reference(".".join(node["column_names"]), start, stop, parent)
    if node.get("syntax_type") == "LAMBDA_KEYWORD":
        declared = [node["lhs"], *_children(node["lhs"])]
        variables = variables | {name for one in declared for name in one.get("column_names", ())}
    for child in _children(node):
        yield from _walk(text, child, node, variables)


def _unstable_function(node: Node) -> str | None:
    if node["class"] == "COLUMN_REF":  # SQL's clock needs no brackets
        name = ".".join(node["column_names"]).lower()
        return name if re.fullmatch(r"(current_|local)(date|time|timestamp)", name) else None
    if node["class"] != "FUNCTION" or node.get("is_operator"):
        return None
    name = node["function_name"].lower()
    from_nothing = "arguments" not in node and name not in CONSTANTS
    return name if from_nothing or UNSTABLE.fullmatch(name) or name in _volatile() else None


@functools.cache
def _volatile() -> set[str]:
    query = "SELECT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'"
    with connect() as connection:
        return {name for (name,) in connection.execute(query).fetchall()}


def _mistake(text: str, byte: int, problem: str) -> BadExpression:
    return BadExpression(f"{problem}:", *pointer(text, byte))


def _checked(text: str) -> str:
    references(text)
    return text


Expression = Annotated[Name, AfterValidator(_checked)]
