"""Settings of the step `video`."""

from typing import Annotated

from pydantic import Field

from shardwright.config.base import Name
from shardwright.config.step import Cut, RecordingSettings


class Video(RecordingSettings):
    """Decodes videos in full, adds their `duration`, `fps`, `width` and `height`, and can cut,
    resize and retime them, as H.264 in MP4. A file that needs no change keeps its bytes. It needs
    the extra `media`.

    A frame of over 35,389,440 pixels (8192 by 4320) is rejected.
    """

    code = "shardwright.steps.video.step:VideoStep"
    medium = "video"
    libraries = ("av",)
    mb_per_second = 0.05

    column: Name = "video"
    """The column of video files, or of lists of them."""
    start: Name | None = None
    """The column that says where the sample's piece starts, in seconds."""
    end: Name | None = None
    """The column that says where that piece ends, in seconds."""
    resize: Annotated[int, Field(strict=True, ge=2)] | None = None
    """Shrink until the shorter side has this many pixels, and never enlarge."""
    fps: Annotated[float, Field(ge=0.01, le=1000)] | None = None
    """Drop or repeat frames, to give this many a second."""
    crf: Annotated[int, Field(strict=True, ge=1, le=51)] = 18
    """x264's quality for the videos that are re-encoded. Lower is better, and larger."""

    @property
    def cut(self) -> Cut | None:
        return Cut(self.start, self.end, False) if self.start or self.end else None
