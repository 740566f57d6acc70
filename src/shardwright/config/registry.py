"""Finds the settings of a source, step or output by its name: Shardwright's own, or a plugin's.

Nothing is imported until a config names it, so a broken plugin harms no other dataset.
"""

import functools
import pkgutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from shardwright.config.base import Component, Format, check_is_whole
from shardwright.config.built_in import BUILT_IN
from shardwright.config.output import OutputSettings
from shardwright.config.source import SourceSettings
from shardwright.config.step import StepSettings
from shardwright.util.errors import PluginError

C = TypeVar("C", bound=Component)


@dataclass(frozen=True)
class Entry:
    name: str
    settings: str
    """`package.module:Class`."""
    plugin: str | None = None
    """The name and version of the distribution, unless that is Shardwright."""


class Registry(Generic[C]):
    """The components of one kind. Plugins add to it by the entry points `shardwright.<kind>s`."""

    def __init__(self, kind: str, base: type[C]) -> None:
        self.kind, self._base = kind, base
        self._built_in = {name: Entry(name, settings) for name, settings in BUILT_IN[kind].items()}

    def names(self, plugins: bool = True) -> list[str]:
        added = [entry.name for entry in self._plugins] if plugins else []
        return list(dict.fromkeys([*self._built_in, *added]))

    def find(self, name: str) -> type[C] | None:
        """Import the settings of that name. Raises `PluginError` if a plugin's cannot be used."""
        if name in self._built_in:
            return self._load(self._built_in[name])
        claims = [entry for entry in self._plugins if entry.name == name]
        if len(claims) > 1:
            plugins = " and ".join(str(entry.plugin) for entry in claims)
            raise PluginError(
                f"the plugins {plugins} both add the {self.kind} '{name}'. Uninstall one."
            )
        return self._load(claims[0]) if claims else None

    def usable(self, plugins: bool = True) -> dict[str, type[C]]:
        """Import the settings of all, and pass over broken plugins."""
        found = {}
        for name in self.names(plugins):
            with suppress(PluginError):
                if settings := self.find(name):
                    found[name] = settings
        return found

    def clashes(self) -> Iterator[str]:
        """Say which plugins want a name of Shardwright's. They do not get it."""
        for entry in self._plugins:
            if entry.name in self._built_in:
                yield (
                    f"the plugin {entry.plugin} adds the {self.kind} '{entry.name}', but that name "
                    "is taken. Shardwright's own is used."
                )

    @functools.cached_property
    def _plugins(self) -> list[Entry]:
        from importlib import metadata  # slow to import, and most jobs never ask

        points = metadata.entry_points(group=f"shardwright.{self.kind}s")
        return [Entry(p.name, p.value, f"{p.dist.name} {p.dist.version}") for p in points if p.dist]

    def _load(self, entry: Entry) -> type[C]:
        if entry.plugin is None:
            return pkgutil.resolve_name(entry.settings)
        try:
            settings = pkgutil.resolve_name(entry.settings)
            if not (isinstance(settings, type) and issubclass(settings, self._base)):
                raise TypeError(f"{entry.settings} is no subclass of {self._base.__name__}")
            if issubclass(settings, Format) and settings.format_name() != entry.name:
                raise TypeError(f'{entry.settings} lacks `format: Literal["{entry.name}"]`')
            check_is_whole(settings)
            settings.model_rebuild()
        except (Exception, SystemExit) as error:
            raise PluginError.of(entry.plugin, error) from None
        settings.plugin = entry.plugin
        return settings


SOURCES = Registry("source", SourceSettings)
STEPS = Registry("step", StepSettings)
OUTPUTS = Registry("output", OutputSettings)  # type: ignore[type-abstract]
REGISTRIES = (SOURCES, STEPS, OUTPUTS)
