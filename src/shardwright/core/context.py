"""What a source or step may know about the job that runs it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shardwright.config.base import ModelRef
from shardwright.storage.cache.step_code import StepCode


@dataclass(frozen=True)
class Context:
    seed: int = 0
    threads: int = 1
    """May change the speed, and never a byte."""
    models: Mapping[ModelRef, str] = field(default_factory=dict)
    """The local folder of each model that the settings asked for."""
    loaded: StepCode | None = None
    """Where a step that runs the user's code records what that loaded."""
