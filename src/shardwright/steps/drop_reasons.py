"""Gives the reason of a user's `Drop` a kind that is safe to publish."""

import ast
from collections.abc import Mapping
from functools import cache
from pathlib import Path

NO_SAMPLE = "{} returned no sample"


def with_safe_kind(reason: str, function: str, files: Mapping[str, str | None]) -> str:
    """Return the reason with a kind that cannot quote the sample.

    It keeps its kind if the step's code spells that out. Any other kind may have been made from
    the sample, and so becomes part of the detail. `files` maps paths to checksums.
    """
    kind = reason.partition(": ")[0]
    sources = (pair for pair in files.items() if pair[0].endswith(".py") and pair[1])
    if reason == NO_SAMPLE.format(function) or any(kind in _kinds_in(*pair) for pair in sources):
        return reason
    return f"dropped by {function}: {reason}"


@cache
def _kinds_in(path: str, checksum: str) -> set[str]:
    """Return each string literal up to its first ": ". `checksum` keeps the cache fresh."""
    try:
        nodes = ast.walk(ast.parse(Path(path).read_bytes()))
    except SyntaxError:
        return set()
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return {value.partition(": ")[0] for value in values if isinstance(value, str)}
