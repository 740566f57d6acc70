"""Turns a dataset's `source`, `steps` and `output` into the settings that their names stand for."""

from typing import Any, TypeVar

from pydantic import TypeAdapter
from pydantic_core import PydanticCustomError

from shardwright.config.base import Format, Settings, mistake
from shardwright.config.built_in import OTHER_SOURCE_NAMES
from shardwright.config.output import OutputSettings
from shardwright.config.registry import OUTPUTS, SOURCES, STEPS, C, Registry
from shardwright.config.source import SourceSettings
from shardwright.config.step import Shorthand, StepSettings
from shardwright.util.errors import BuildError, PluginError, suggest

F = TypeVar("F", bound=Format)


class StepEntry(Settings):
    """One entry of `steps`: a single key that names the step."""

    name: str
    settings: StepSettings

    def cache_key_fields(self, *leave_out: str) -> Any:
        return {self.name: self.settings.cache_key_fields()}


def source_settings(value: Any) -> SourceSettings:
    """Validate `source`. One that reads other datasets is named by its key: `{dataset: NAME}`."""
    if isinstance(value, dict) and "format" not in value:
        for key in value.keys() & SOURCES.names(plugins=False):
            if (source := SOURCES.find(key)) and key in source.model_fields:
                return _format_settings(SOURCES, {"format": key, **value})
    return _format_settings(SOURCES, value)


def output_settings(value: Any) -> OutputSettings:
    return _format_settings(OUTPUTS, value)


def step_settings(value: Any) -> StepEntry:
    """Validate one entry of `steps`, such as `images` or `{select: [text]}`."""
    if isinstance(value, str):
        value = {value: None}
    _check_is_map(value)
    if len(value) != 1:
        raise mistake("", "a step has one key. Start each step with '- ', and indent its settings.")
    ((name, given),) = value.items()
    step = _find(STEPS, name)
    if step is None:
        raise mistake(name, f"unknown step. {suggest(name, STEPS.names())}")
    if given is None:
        given = {}
    if issubclass(step, Shorthand):
        given = {"columns": given}
    # Within a map, so that the path of a mistake has the step's name in it.
    checked = TypeAdapter(dict[str, step]).validate_python({name: given})  # type: ignore[valid-type]
    return StepEntry.model_construct(name=name, settings=checked[name])


def output_named(name: str) -> type[OutputSettings]:
    """The settings class of the output that a manifest names."""
    if output := OUTPUTS.find(name):
        return output
    raise BuildError(f"This dataset has the format '{name}'. Install the plugin that adds it.")


def unavailable(cause: str, dataset: str | None = None) -> PydanticCustomError:
    """The error of a dataset that is set aside, while the rest of the config stays valid."""
    return PydanticCustomError("unavailable", "{cause}", {"cause": cause, "dataset": dataset})


def _format_settings(registry: Registry[F], value: Any) -> F:
    _check_is_map(value)
    if "format" not in value:
        raise mistake("format", "is required. Add it.")
    name = str(value["format"])
    settings = _find(registry, name)
    if settings is None:
        if registry.kind == "source" and name in OTHER_SOURCE_NAMES:
            raise mistake("format", f"'{name}' is called '{OTHER_SOURCE_NAMES[name]}' here.")
        raise mistake("format", f"'{name}' is not allowed. {suggest(name, registry.names())}")
    for key in value:
        if key not in settings.model_fields:
            others = [
                other for other, kind in registry.usable().items() if key in kind.model_fields
            ]
            if others:
                raise mistake(
                    key,
                    f"does nothing for format '{name}', only for {', '.join(others)}. "
                    "Remove it, or change the format.",
                )
    return settings.model_validate(value)


def _find(registry: Registry[C], name: str) -> type[C] | None:
    try:
        return registry.find(name)
    except PluginError as error:
        raise unavailable(str(error)) from None


def _check_is_map(value: Any) -> None:
    if not isinstance(value, dict):
        raise mistake("", f"should be a map of keys and values, not {value!r}.")
