"""What all settings share: strict keys, and knowing which of them shape the data."""

import os
import pkgutil
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from shardwright.util.errors import PluginError, suggest


def mistake(key: str, message: str) -> PydanticCustomError:
    """An error about `key`, a dotted path below the model that raises it."""
    return PydanticCustomError("mistake", "{message}", {"key": key, "message": message})


@dataclass(frozen=True)
class Local:
    """Marks a setting that belongs to one machine, such as a folder or a device.

    Manifests and cache names leave it out, or keep only what `portable` makes of it.
    """

    portable: Callable[[str], str] | None = None


class Settings(BaseModel):
    """A map in the config, which refuses unknown keys.

    The docstring below a field is its entry in the reference.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise mistake(str(key), f"unknown key. {suggest(key, cls.model_fields)}")
        return data

    def cache_key_fields(self, *leave_out: str) -> Any:
        """The settings that shape the data, as JSON values."""
        shaped = {}
        for name, info in type(self).model_fields.items():
            value = getattr(self, name)
            if value is None or name in leave_out:
                continue
            local = next((note for note in info.metadata if isinstance(note, Local)), None)
            if local is None:
                shaped[name] = _key_value(value)
            elif local.portable:
                shaped[name] = local.portable(value)
        return shaped


def _key_value(value: Any) -> Any:
    if isinstance(value, Settings):
        return value.cache_key_fields()
    if isinstance(value, dict):
        return {key: _key_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_key_value(item) for item in value]
    return value


@dataclass(frozen=True)
class ModelRef:
    """A Hugging Face model, by hub name or folder."""

    name: str
    revision: str | None
    weights: bool
    """False where only the tokenizer is used."""
    as_saved: bool = False
    """Whether that is its `tokenizer.json` as it is, and not what `transformers` makes of it."""


class Component(Settings):
    """The settings of a source, step or output, which also say where its code is.

    Settings stay apart from that code so that Snakemake itself needs neither Arrow nor NumPy.
    """

    code: ClassVar[str]
    """`package.module:Class`."""
    version: ClassVar[int] = 1
    """Raise this when the same settings and input would give other bytes."""
    plugin: ClassVar[str | None] = None
    """The name and version of the plugin that it comes from. The registry sets this."""
    outside_parts: ClassVar[tuple[str, ...]] = ()
    """Its settings that shape the dataset but no single input's part."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """Distributions whose output is stored, so that an upgrade converts again."""
    seeded: ClassVar[bool] = False
    """Whether it draws on the dataset's `seed`."""
    runs_user_code: ClassVar[bool] = False
    """Whether it loads files and libraries that only running it can tell."""
    parallel: ClassVar[bool] = False
    """Whether it can keep several threads busy on one input."""
    fork_safe: ClassVar[bool] = True
    """Whether the fork server may import its code: no library starts or sizes threads then."""
    wants_gpu: ClassVar[bool] = False
    """Whether the job that runs it asks for one."""
    mb_per_second: ClassVar[float] = 50
    """A cautious rate of input for one core, from which time limits are estimated."""

    def implementation(self) -> Any:
        """Import the class that `code` names."""
        try:
            code = pkgutil.resolve_name(self.code)
            check_is_whole(code)
            return code
        except (Exception, SystemExit) as error:
            if self.plugin is None:
                raise
            raise PluginError.of(self.plugin, error) from None

    @property
    def code_version(self) -> tuple[int, str | None]:
        """What stands for its code in cache keys."""
        return self.version, self.plugin

    def library_versions(self) -> list[str]:
        """Look up the versions of its `libraries`.

        Only jobs may ask: Snakemake's own environment need not have the libraries.
        """
        from importlib import metadata

        try:
            return [metadata.version(library) for library in self.libraries]
        except metadata.PackageNotFoundError as error:
            raise ModuleNotFoundError(str(error), name=error.name) from None

    def models(self) -> list[ModelRef]:
        """Models to fetch before any conversion."""
        return []

    def tokenizers(self) -> list[ModelRef]:
        """Models whose ids its samples may hold, by which the report decodes them."""
        return []

    def sidecars(self, input_folders: Iterable[str]) -> list[str]:
        """Small files besides the inputs whose content shapes the data. They may be absent."""
        return []

    def sidecar_name(self, path: str) -> str:
        """A sidecar file's name in cache keys. Two of one name and content count as one."""
        return path


def check_is_whole(plugin_class: type) -> None:
    """Raise `TypeError` if the class leaves abstract methods open."""
    missing = sorted(getattr(plugin_class, "__abstractmethods__", ()))
    if missing:
        raise TypeError(f"{plugin_class.__name__} lacks {', '.join(missing)}")


class Format(Component):
    """A source or an output: one of several kinds, told apart by `format`."""

    format: str

    @classmethod
    def format_name(cls) -> str | None:
        """The value of `format`, or None for a base class of several formats."""
        return next(iter(get_args(cls.model_fields["format"].annotation)), None)


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _byte_count(value: Any) -> Any:
    if not isinstance(value, str):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    match = re.fullmatch(r"(\d+(?:\.\d+)?(?:e\d+)?) *(?:([kmgt])(i?))?b?", value.strip().lower())
    if not match:
        raise ValueError(f"'{value}' is not a size. Write it like 500MB, 1GB or 2GiB.")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix) + 1 if prefix else 0
    return round(float(number) * (1024 if binary else 1000) ** power)


def portable_model_name(name: str) -> str:
    """A hub name as it is, and of a folder only the last part."""
    return os.path.basename(os.path.abspath(name)) if os.path.isdir(name) else name


Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(listed, json_schema_input_type=str | list[str])]
Count = Annotated[int, Field(strict=True, ge=1)]
Size = Annotated[Count, BeforeValidator(_byte_count, json_schema_input_type=int | str)]
ModelName = Annotated[Name, Local(portable_model_name)]
