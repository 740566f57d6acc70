"""Converts between Python values and a column of free-form JSON, whose cells are their text."""

import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def json_text(values: Iterable[Any]) -> pa.Array:
    """Encode each value as JSON. Raise `TypeError` for one that JSON cannot hold."""
    return pa.array([None if value is None else _encode(value) for value in values], pa.string())


def json_values(column: pa.Array) -> list[Any]:
    return [None if text is None else json.loads(text) for text in column.to_pylist()]
