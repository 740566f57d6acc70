"""What the settings of all steps share, and the names of types."""

import math
import re
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, get_args

from pydantic import AfterValidator, Field, model_validator

from shardwright.config.base import Component, Name, Settings, mistake
from shardwright.util.errors import suggest
from shardwright.util.media import MEDIA

Dtype = Literal[
    "bool",
    "int8", "int16", "int32", "int64",
    "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64",
]  # fmt: skip

IDS = "input_ids"
"""The column of token ids, as steps make it and outputs look for it."""
LABELS, IGNORED_LABEL = "labels", -100
"""The column with each id that is to be learnt, and what stands there for any other."""
SEQ_LENGTHS = "seq_lengths"
"""The column with the lengths of the samples in a packed row."""
TIMESTAMP = re.compile(r"timestamp\[(s|ms|us|ns)(?:, *tz=(.+))?\]")

TYPE_NAMES = (*get_args(Dtype), "string", "binary", *MEDIA, "json", "date32", "timestamp[s]")


def _known_type(name: str) -> str:
    timestamp = TIMESTAMP.fullmatch(name)
    if name not in TYPE_NAMES and not timestamp:
        raise ValueError(f"'{name}' is not a type. {suggest(name, TYPE_NAMES)}")
    if timestamp and (zone := timestamp[2]) and not re.fullmatch(r"[+-]\d\d:\d\d", zone):
        import zoneinfo

        if zone not in zoneinfo.available_timezones():
            raise ValueError(f"'{zone}' is no time zone. Write it like UTC, Asia/Tokyo or +02:00.")
    return name


def _not_reserved(name: str) -> str:
    if name.startswith("__"):
        raise ValueError("names that start with '__' are reserved. Choose another.")
    return name


TypeName = Annotated[str, AfterValidator(_known_type)]

NewName = Annotated[Name, AfterValidator(_not_reserved)]

Scalar = bool | int | float | str


class StepSettings(Component):
    packs: ClassVar[bool] = False
    """Whether it packs several source samples into one stored sample."""
    tries_samples: ClassVar[bool] = False
    """Whether its types are found by running it, and so the steps before it, on some samples."""
    declares_types: ClassVar[bool] = False
    """Whether it must see each sample only once, so that neither it nor a later step is tried."""


class Shorthand(StepSettings):
    """A step whose whole value in the config is its one field, `columns`."""

    columns: Any

    def cache_key_fields(self, *leave_out: str) -> Any:
        return super().cache_key_fields()["columns"]


class Cut(NamedTuple):
    """The columns that say, in seconds, which piece of a recording a sample is."""

    start: str | None
    stop: str | None
    is_length: bool
    """Whether `stop` counts from `start`."""

    @property
    def columns(self) -> set[str]:
        return {name for name in (self.start, self.stop) if name}


class RecordingSettings(StepSettings):
    """A step for sound or video."""

    medium: ClassVar[str]
    parallel = True

    column: Name

    @property
    def cut(self) -> Cut | None:
        raise NotImplementedError


class Tensor(Settings):
    """One column's array type."""

    dtype: Dtype
    """The type of the elements. Raw bytes are read as little-endian, in C order."""
    shape: list[Annotated[int, Field(strict=True, ge=-1)]]
    """The array's shape, without a batch axis. An axis whose size varies is -1."""

    @model_validator(mode="after")
    def _fits_a_cell(self) -> "Tensor":
        if 0 in self.shape:
            raise mistake("shape", "has an axis of 0. Write -1 for one whose size varies.")
        if abs(math.prod(self.shape)) >= 2**31:
            raise mistake("shape", "is too large for one cell. Leave out any batch axis.")
        return self
