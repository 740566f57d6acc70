"""Validates a config, and words each mistake with its key's path and a suggestion."""

import json
import re
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from shardwright.config.top import Config
from shardwright.util.errors import BuildError, suggest

Raw = dict[str, Any]
"""A config as it was written."""


def as_json(raw: Any) -> Any:
    """The config as jobs will read it back: dates and all keys are text."""
    if isinstance(raw, dict):
        return {
            json.dumps(key) if isinstance(key, bool | None) else str(key): as_json(value)
            for key, value in raw.items()
        }
    if isinstance(raw, list | tuple):
        return [as_json(item) for item in raw]
    return raw if isinstance(raw, str | int | float | None) else str(raw)


def load_config(raw: Raw) -> Config:
    """Validate a config. Datasets that need a broken plugin are set aside as `unavailable`."""
    raw, unavailable = as_json(raw), dict[str, str]()
    while True:
        try:
            config = Config.model_validate(raw, context=unavailable)
        except ValidationError as error:
            problems = error.errors()
        else:
            config.unavailable.update(unavailable)
            return config
        mistakes = [problem for problem in problems if problem["type"] != "unavailable"]
        if mistakes:
            raise BuildError("The config has a mistake:", *_listed(mistakes, raw))
        for problem in problems:
            name = problem["ctx"].get("dataset") or problem["loc"][1]
            unavailable.setdefault(str(name), problem["ctx"]["cause"])
        usable = {name: one for name, one in raw["datasets"].items() if name not in unavailable}
        if not usable:
            raise BuildError(*(f"{name}: {cause}" for name, cause in unavailable.items()))
        raw = raw | {"datasets": usable}


def _listed(mistakes: Sequence[ErrorDetails], raw: Raw) -> list[str]:
    # A value that fits no member of a union fails once for each: keep the most exact.
    found: dict[str, Sequence[str]] = {}
    for details in mistakes:
        found.setdefault(*_describe(details, raw))
    return [
        line
        for path, lines in found.items()
        if not any(other.startswith((f"{path}.", f"{path}[")) for other in found)
        for line in (f"  {path}: {lines[0]}", *lines[1:])
    ]


def _describe(details: ErrorDetails, raw: Any) -> tuple[str, Sequence[str]]:
    """Return the path of a mistake's key, and the lines that explain it."""
    kind, context, value = details["type"], details.get("ctx", {}), details["input"]
    keys = _keys_in(raw, details["loc"])
    if kind == "mistake":
        keys += [int(key) if key.isdigit() else key for key in context["key"].split(".") if key]
        message = context["message"]
    elif kind == "missing":
        keys.append(details["loc"][-1])
        message = "is required. Add it."
    elif kind == "literal_error":
        message = _not_one_of(value, context["expected"])
    elif kind == "value_error":
        message = str(context["error"])
    elif kind == "string_pattern_mismatch":
        message = f"{value!r} is not a usable name. Use letters, digits, '_' and '-'."
    elif kind in ("model_type", "model_attributes_type", "dict_type"):
        message = f"should be a map of keys and values, not {value!r}."
    else:
        message = f"{details['msg'].removeprefix('Input ')}, not {value!r}."
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    cause = context.get("error")
    return path.lstrip("."), cause.args if isinstance(cause, BuildError) else [message]


def _not_one_of(value: Any, expected: str) -> str:
    options = re.findall(r"'([^']*)'", expected)
    return f"{value!r} is not allowed. {suggest(value, options)}"


def _keys_in(raw: Any, location: tuple[int | str, ...]) -> list[int | str]:
    """The parts of pydantic's location that the user wrote; the others name types."""
    keys: list[int | str] = []
    for key in location:
        in_list = isinstance(raw, list) and isinstance(key, int) and key < len(raw)
        if in_list or (isinstance(raw, dict) and key in raw):
            keys.append(key)
            raw = raw[key]
    return keys
