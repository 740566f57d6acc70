"""Settings of the step `images`."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from shardwright.config.base import Count, Name, mistake
from shardwright.config.step import StepSettings


class Images(StepSettings):
    """Decodes images in full, to check, filter, resize or re-encode them. One that needs no change
    keeps its bytes. The others become 8-bit RGB, with transparency on white."""

    code = "shardwright.steps.images.step:ImagesStep"
    version = 2
    parallel = True
    mb_per_second = 1

    column: Name = "image"
    """The column of encoded images."""
    min_size: Count | None = None
    """Filter out images whose shorter side has fewer pixels, before any resizing."""
    max_aspect_ratio: Annotated[float, Field(ge=1)] | None = None
    """Filter out images whose longer side is more than this many times the shorter."""
    resize: Count | None = None
    """The size in pixels that `fit` refers to."""
    fit: Literal["shorter_side", "longer_side", "crop"] = "shorter_side"
    """`shorter_side`, `longer_side`: shrink until that side is `resize`, and never enlarge.
    `crop`: take the central square, and scale it up or down to exactly `resize`."""
    format: Literal["jpg", "jpeg", "png", "webp"] | None = None
    """Re-encode the images that have another format. By default each keeps its own."""
    quality: Annotated[int, Field(strict=True, ge=1, le=100)] = 95
    """For the images that are re-encoded as JPEG, WebP or AVIF."""
    upright: bool = True
    """Re-encode an image only because its EXIF orientation turns it. One that is re-encoded for
    another reason is always turned upright."""
    size_columns: bool = False
    """Add the columns `width` and `height`, of the image as it is stored."""

    @property
    def libraries(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("pillow",) if self.resize or self.format or self.upright else ()

    @model_validator(mode="after")
    def _each_key_acts(self) -> "Images":
        if "fit" in self.model_fields_set and not self.resize:
            raise mistake("fit", "does nothing without `resize`. Add that, or remove this.")
        if "quality" in self.model_fields_set and self.format == "png":
            raise mistake("quality", "does nothing for png, which is lossless. Remove it.")
        return self
