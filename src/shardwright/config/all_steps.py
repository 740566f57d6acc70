"""The settings of each step, and the list of them."""

from typing import Annotated, Any

from pydantic import BeforeValidator, model_validator

from shardwright.config.base import Settings, mistake
from shardwright.config.step import StepSettings
from shardwright.steps.audio.settings import Audio
from shardwright.steps.columns.settings import (
    Cast,
    Explode,
    MapValues,
    MinWords,
    Rename,
    Select,
    Tensors,
)
from shardwright.steps.filter.settings import Filter
from shardwright.steps.images.settings import Images
from shardwright.steps.python.settings import Python
from shardwright.steps.tokenize.settings import Tokenize
from shardwright.util.errors import suggest

shorthand = BeforeValidator(lambda value: {"columns": value})


class Step(Settings):
    """One entry of `steps`: a single key that names the step."""

    tensors: Annotated[Tensors, shorthand] | None = None
    select: Annotated[Select, shorthand] | None = None
    rename: Annotated[Rename, shorthand] | None = None
    cast: Annotated[Cast, shorthand] | None = None
    map_values: MapValues | None = None
    min_words: MinWords | None = None
    filter: Annotated[Filter, shorthand] | None = None
    explode: Annotated[Explode, shorthand] | None = None
    images: Images | None = None
    audio: Audio | None = None
    python: Python | None = None
    tokenize: Tokenize | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_key(cls, data: Any) -> Any:
        if isinstance(data, str):
            data = {data: None}
        if not isinstance(data, dict):
            return data
        if len(data) != 1:
            raise mistake(
                "", "a step has one key. Start each step with '- ', and indent its settings."
            )
        return {name: {} if value is None else value for name, value in data.items()}

    @classmethod
    def unknown_key(cls, key: str) -> str:
        return f"unknown step. {suggest(key, cls.model_fields)}"

    @property
    def name(self) -> str:
        return next(iter(self.model_fields_set))

    @property
    def settings(self) -> StepSettings:
        return getattr(self, self.name)
