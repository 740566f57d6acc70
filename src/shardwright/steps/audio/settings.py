"""Settings of the step `audio`."""

from typing import Annotated, Literal

from pydantic import Field

from shardwright.config.base import Name
from shardwright.config.step import Cut, RecordingSettings


class Audio(RecordingSettings):
    """Decodes sound in full, adds its `duration` in seconds, and can cut, resample and re-encode
    it. A file that needs no change keeps its bytes. It needs the extra `media`."""

    code = "shardwright.steps.audio.step:AudioStep"
    version = 2
    medium = "audio"
    libraries = ("av", "soxr")
    mb_per_second = 1

    column: Name = "audio"
    """The column of sound files, of `{array, sampling_rate}`, or of lists of either."""
    offset: Name | None = None
    """The column that says where the sample's piece starts, in seconds."""
    duration: Name | None = None
    """The column that says how long that piece is, in seconds. A null means to the end."""
    sample_rate: Annotated[int, Field(strict=True, ge=1000, le=384_000)] | None = None
    """Resample the files that have another rate, in Hz."""
    mono: bool = False
    """Average the channels of the files that have several."""
    format: Literal["wav", "flac"] | None = None
    """Re-encode the files that have another format. Where the step cuts, resamples or mixes, the
    default is `wav` for a column of WAV files, and else `flac`. FLAC holds up to 8 channels."""

    @property
    def cut(self) -> Cut | None:
        return Cut(self.offset, self.duration, True) if self.offset or self.duration else None
