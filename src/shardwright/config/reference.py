"""Writes the JSON Schema and the reference page: python -m shardwright.config.reference config/"""

import ast
import inspect
import json
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from shardwright.config.all_outputs import Output
from shardwright.config.all_sources import Source
from shardwright.config.all_steps import Step
from shardwright.config.base import Settings, descendants
from shardwright.config.dataset import Dataset
from shardwright.config.source import FileSource
from shardwright.config.step import Shorthand
from shardwright.config.top import Config

INTRODUCTION = """\
# Config reference

<!-- Generated from the models in src/shardwright/config/ by `make docs`. -->

Shardwright reads `config.yaml` in the working directory, or else `config/config.yaml`. A
`--configfile` replaces that file, and `--config key=value` overrides single keys. `config.yaml`
here is the demo, and [`examples/`](examples) has full-size jobs. Editors that know
JSON Schema can check a config against [`schema.json`](schema.json).

An unknown key, or one that does nothing for the chosen format, is an error with a suggestion.
"""
TYPE_WORDS = {str: "text", int: "integer", float: "number", bool: "boolean", Any: "any"}


def schema() -> dict[str, Any]:
    whole = Config.model_json_schema()
    for kind in Shorthand.__subclasses__():  # as users write them: without the key `columns`
        model = whole["$defs"][kind.__name__]
        whole["$defs"][kind.__name__] = model["properties"]["columns"] | {
            "title": model["title"],
            "description": model["description"],
        }
    return whole


def page() -> str:
    shown: set[type[Settings]] = {Step, *get_args(Source), *get_args(Output), Dataset}

    def section(level: str, title: str, model: type[Settings], skip: Any = ()) -> Iterator[str]:
        shown.add(model)
        required_first = sorted(model.model_fields.items(), key=lambda f: not f[1].is_required())
        fields = {name: info for name, info in required_first if name not in skip}
        yield f"{level} {title}\n"
        if model.__doc__:
            yield inspect.cleandoc(model.__doc__) + "\n"
        if fields and not issubclass(model, Shorthand):
            yield "| key | type | default | meaning |\n|---|---|---|---|"
            yield "\n".join(_row(name, info) for name, info in fields.items()) + "\n"
        for name, info in fields.items():
            for inner in _models(info.annotation):
                if inner not in shown:
                    label = (
                        f"Each entry of {title}" if issubclass(model, Shorthand) else f"`{name}`"
                    )
                    yield from section("###" if level == "##" else "####", label, inner)

    lines = [
        INTRODUCTION,
        *section("##", "Top level", Config),
        *section("##", "A dataset", Dataset),
    ]
    lines += section("##", "Sources", FileSource, ["format"])
    for kind in get_args(Source):
        title = f"`format: {kind.format_name()}`" if "files" in kind.model_fields else None
        lines += section("###", title or f"`{kind.format_name()}`", kind, FileSource.model_fields)
    lines += ["## Steps\n", "[docs/steps.md](../docs/steps.md) has an example of each.\n"]
    for name, info in Step.model_fields.items():
        lines += section("###", f"`{name}`", next(_models(info.annotation)))
    lines.append("## Outputs\n")
    for kind in get_args(Output):
        lines += section("###", f"`format: {kind.format_name()}`", kind, ["format"])
    return "\n".join(lines)


def _models(annotation: Any) -> Iterator[type[Settings]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)


def _row(name: str, info: FieldInfo) -> str:
    default = "required" if info.is_required() else ""
    if not info.is_required() and info.default not in (None, [], {}):
        default = "`" + json.dumps(info.default).replace('"', "") + "`"
    # A validator may accept more spellings than the field's own type.
    spellings = (getattr(note, "json_schema_input_type", None) for note in info.metadata)
    accepted = next((one for one in spellings if get_args(one)), info.annotation)
    cells = [f"`{name}`", _type(accepted), default, " ".join((info.description or "").split())]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(arguments[0])
    if origin is Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_type(one) for one in arguments if one is not NoneType))
    return "list" if origin is list else TYPE_WORDS.get(annotation, "map")


def _describe_fields() -> None:
    """Pydantic can read the docstrings below fields itself, but every job would pay for that."""
    docstrings: dict[type, dict[str, str]] = {}
    for model in descendants(Settings):
        (definition,) = ast.parse(inspect.getsource(model)).body
        docstrings[model] = {
            ast.unparse(field.target): inspect.cleandoc(ast.literal_eval(below.value))
            for field, below in pairwise(ast.iter_child_nodes(definition))
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
        }
    for model in docstrings:
        for name, info in model.model_fields.items():
            found = (docstrings.get(base, {}).get(name) for base in model.__mro__)
            info.description = next(filter(None, found), None)


def generated() -> dict[str, str]:
    """Call it before any config is validated, which would fix the schema without descriptions."""
    _describe_fields()
    return {"README.md": page(), "schema.json": json.dumps(schema(), indent=1) + "\n"}


if __name__ == "__main__":
    for file, text in generated().items():
        Path(sys.argv[1], file).write_text(text, encoding="utf-8")
