"""Writes the JSON Schema and the reference page: python -m shardwright.config.reference config/"""

import ast
import inspect
import json
import operator
import sys
import textwrap
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from functools import reduce
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import Field, create_model
from pydantic.fields import FieldInfo

from shardwright.config.base import Settings
from shardwright.config.components import StepEntry
from shardwright.config.dataset import Dataset
from shardwright.config.output import OutputSettings
from shardwright.config.registry import OUTPUTS, REGISTRIES, SOURCES, STEPS
from shardwright.config.source import FileSource, SourceSettings, SplitBy
from shardwright.config.step import Shorthand
from shardwright.config.table import Table
from shardwright.config.top import Config, DatasetName
from shardwright.util.errors import BuildError, suggest

INTRODUCTION = """\
# Config reference

<!-- Generated from the settings classes in src/shardwright/ by `make docs`. -->

Shardwright reads `config.yaml` in the working directory, or else `config/config.yaml`. A
`--configfile` replaces that file, and `--config key=value` overrides single keys. `config.yaml`
here is the demo, and [`examples/`](examples) has full-size jobs. Editors that know
JSON Schema can check a config against [`schema.json`](schema.json).

An unknown key, or one that does nothing for the chosen format, is an error with a suggestion.
With its aliases spelt out, a config has up to 1,000,000 values and 100 levels.
"""
TYPE_WORDS = {str: "text", int: "integer", float: "number", bool: "boolean", Any: "any"}


def schema(plugins: bool) -> dict[str, Any]:
    """The JSON Schema of a config. It needs a model that spells out what the registry holds."""
    steps = STEPS.usable(plugins)
    step_fields: dict[str, Any] = {name: (step | None, None) for name, step in steps.items()}
    step = create_model("Step", __base__=Settings, __doc__=StepEntry.__doc__, **step_fields)
    dataset = _with_types(
        Dataset,
        source=_one_of(SOURCES.usable(plugins)),
        steps=list[step],  # type: ignore[valid-type]
        output=_one_of(OUTPUTS.usable(plugins)),
    )
    datasets = Annotated[dict[DatasetName, dataset], Field(min_length=1)]  # type: ignore[valid-type]
    whole = _with_types(Config, datasets=datasets).model_json_schema()
    for kind in steps.values():
        if issubclass(kind, Shorthand):  # as users write them: without the key `columns`
            model = whole["$defs"][kind.__name__]
            whole["$defs"][kind.__name__] = model["properties"]["columns"] | {
                "title": model["title"],
                "description": model["description"],
            }
    return whole


def _one_of(formats: Mapping[str, type[Settings]]) -> Any:
    return Annotated[reduce(operator.or_, formats.values()), Field(discriminator="format")]


def _with_types(model: type[Settings], **types: Any) -> type[Settings]:
    fields: dict[str, Any] = {}
    for name, annotation in types.items():
        info = model.model_fields[name]
        fields[name] = annotation, Field(info.default, description=info.description)
    return create_model(model.__name__, __base__=model, __doc__=model.__doc__, **fields)


class Page:
    """Sections of the reference, in Markdown. Each class of settings, and each key that several
    formats share, is described once."""

    def __init__(self) -> None:
        self._shown: set[type[Settings]] = {StepEntry, SourceSettings, OutputSettings, Dataset}
        self._homes: dict[str, str] = {}
        """For each row of a format's table, the title of the section that has it."""

    def whole(self, plugins: bool) -> str:
        lines = [
            INTRODUCTION,
            *self._section("##", "Top level", Config),
            *self._section("##", "A dataset", Dataset),
            *self._section("##", "Sources", FileSource, ["format"], nested=False),
        ]
        for name, source in SOURCES.usable(plugins).items():
            title = f"`format: {name}`" if issubclass(source, FileSource) else f"`{name}`"
            lines += self._section("###", title, source, FileSource.model_fields)
        lines += self._section("###", "`table`", Table)
        lines += self._section("###", "`split_by`", SplitBy)
        lines += ["## Steps\n", "[The manual](../docs/steps/README.md) has an example of each.\n"]
        for name, step in STEPS.usable(plugins).items():
            lines += self._section("###", f"`{name}`", step)
        lines.append("## Outputs\n")
        for name, output in OUTPUTS.usable(plugins).items():
            lines += self._section("###", f"`format: {name}`", output, ["format"])
        return "\n".join(lines)

    def of(self, name: str) -> str:
        """All keys of the source, step and output of that name."""
        lines: list[str] = []
        for registry in REGISTRIES:
            if settings := registry.find(name):
                lines += self._section("##", f"The {registry.kind} `{name}`", settings, ["format"])
        if not lines:
            known = (known for registry in REGISTRIES for known in registry.names())
            raise BuildError(f"There is no source, step or output '{name}'. {suggest(name, known)}")
        return "\n".join(lines)

    def _section(
        self,
        level: str,
        title: str,
        model: type[Settings],
        skip: Container[str] = (),
        nested: bool = True,
    ) -> Iterator[str]:
        self._shown.add(model)
        required_first = sorted(model.model_fields.items(), key=lambda f: not f[1].is_required())
        fields = {name: info for name, info in required_first if name not in skip}
        yield f"{level} {title}\n"
        if model.__doc__:
            yield inspect.cleandoc(model.__doc__) + "\n"
        if not issubclass(model, Shorthand):
            yield from self._keys(title, fields)
        for name, info in fields.items() if nested else ():
            label = f"Each entry of {title}" if issubclass(model, Shorthand) else f"`{name}`"
            for inner in _models(info.annotation):
                if inner not in self._shown:
                    yield from self._section("###" if level == "##" else "####", label, inner)

    def _keys(self, title: str, fields: Mapping[str, FieldInfo]) -> Iterator[str]:
        """Yield a table of the keys. Those of an earlier format's table are only named."""
        rows, shared = [], defaultdict(list)
        for name, info in fields.items():
            row = _row(name, info)
            if row in self._homes:
                shared[self._homes[row]].append(f"`{name}`")
            else:
                rows.append(row)
                if title.startswith("`format: "):
                    self._homes[row] = title
        if rows:
            yield "| key | type | default | meaning |\n|---|---|---|---|"
            yield "\n".join(rows) + "\n"
        for home, names in shared.items():
            yield f"As for {home}: {', '.join(names)}.\n"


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


def _subclasses(base: type[Settings]) -> list[type[Settings]]:
    return [kind for child in base.__subclasses__() for kind in (child, *_subclasses(child))]


def describe_fields() -> None:
    """Make the docstring below each field its description. Call this before any validation.

    Pydantic can do that itself, but every job would pay for it.
    """
    for registry in REGISTRIES:
        registry.usable()
    docstrings: dict[type, dict[str, str]] = {}
    for model in _subclasses(Settings):
        try:
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(model))).body
        except OSError:  # a plugin may make its classes at run time
            continue
        docstrings[model] = {
            ast.unparse(field.target): inspect.cleandoc(ast.literal_eval(below.value))
            for field, below in pairwise(ast.iter_child_nodes(definition))
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
        }
    for model in docstrings:
        for name, info in model.model_fields.items():
            found = (docstrings.get(base, {}).get(name) for base in model.__mro__)
            info.description = next(filter(None, found), info.description)
    for model in docstrings:
        model.model_rebuild(force=True)


if __name__ == "__main__":
    describe_fields()
    Path(sys.argv[1], "README.md").write_text(Page().whole(plugins=False), encoding="utf-8")
    Path(sys.argv[1], "schema.json").write_text(json.dumps(schema(plugins=False), indent=1) + "\n")
