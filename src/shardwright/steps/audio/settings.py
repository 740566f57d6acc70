"""Settings of the step `audio`."""

from typing import Annotated, Literal

from pydantic import Field

from shardwright.config.base import Name
from shardwright.config.step import StepSettings


class Audio(StepSettings):
    """Decodes sound in full, adds its `duration` in seconds, and can resample and re-encode it. A
    file that needs no change keeps its bytes. It needs the extra `audio`."""

    code = "shardwright.steps.audio.step:AudioStep"
    libraries = ("soundfile", "soxr")
    parallel = True
    mb_per_second = 1

    column: Name = "audio"
    """The column of sound files."""
    sample_rate: Annotated[int, Field(strict=True, ge=1000, le=384_000)] | None = None
    """Resample the files that have another rate, in Hz."""
    mono: bool = False
    """Average the channels of the files that have several."""
    format: Literal["wav", "flac"] | None = None
    """Re-encode the files that have another format. With `sample_rate` or `mono` the default is
    `wav` for a column of WAV files, and else `flac`."""
