"""Settings of the step `images`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from shardwright.config.base import Count, Name, Settings, mistake
from shardwright.config.step import StepSettings

Side = Annotated[int, Field(strict=True, ge=1, le=16384)]
BoxFormat = Literal[
    "xyxy", "xywh", "cxcywh", "yxyx", "xy",
    "relative_xyxy", "relative_xywh", "relative_cxcywh", "relative_yxyx", "relative_xy",
    "keep",
]  # fmt: skip


class Buckets(Settings):
    """Sizes of about one area, from half to twice as wide as its square."""

    area: Side = 1024
    """The side of that square, in pixels."""
    step: Side = 64
    """Every side is a multiple of it."""

    @model_validator(mode="after")
    def _has_a_square(self) -> "Buckets":
        if self.step > self.area:
            raise mistake("step", "is larger than `area`, which is the side of a square.")
        return self

    def sizes(self) -> list[tuple[int, int]]:
        """Give each width the greatest height within the area, and add the transposes."""
        square = self.area // self.step * self.step
        sizes = {(square, square)}
        for width in range(self.step, 2 * self.area + 1, self.step):
            height = min(self.area**2 // width, 2 * self.area) // self.step * self.step
            if 2 * min(width, height) >= self.area:
                sizes |= {(width, height), (height, width)}
        return sorted(sizes)


def _buckets(value: Any) -> Any:
    """Choose the form first, so that a mistake is reported for that form alone."""
    if isinstance(value, dict):
        return Buckets.model_validate(value)
    return value if value is None else TypeAdapter(Sizes).validate_python(value)


Sizes = Annotated[list[tuple[Side, Side]], Field(min_length=1)]


class Images(StepSettings):
    """Decodes images in full, to check, filter, resize or re-encode them. One that needs no change
    keeps its bytes. The others become 8-bit RGB, with transparency on white. The sample's masks and
    boxes follow its image.

    A TIFF of float or 32-bit colour, or of 64-bit values, is rejected unless it has up to
    100,000,000 values, no float predictor, and no compression but deflate, PackBits or LZMA.
    """

    code = "shardwright.steps.images.step:ImagesStep"
    version = 4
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
    buckets: Annotated[Buckets | Sizes | None, BeforeValidator(_buckets)] = None
    """`{area: 1024, step: 64}`, or a list of `[width, height]`. Scale and crop each image to the
    nearest aspect, and add `bucket`, `original_size`, `crop_corner` and `target_size`."""
    boxes: dict[Name, BoxFormat] | None = None
    """Columns of boxes or points that move with the image, each with the order of its numbers:
    `{objects.bbox: xyxy}`. Those of a COCO table move unasked. The orders are `xyxy`, `yxyx`,
    `xywh`, `cxcywh`, and `xy` for points or polygons. After `relative_`, they are shares of the
    image's size: YOLO has `relative_cxcywh`, and TFDS `relative_yxyx`. `keep` leaves them alone."""
    treat: dict[Name, Literal["labels", "photo", "keep"]] | None = None
    """For a column of images that is taken for the wrong kind: `labels` keep their values, a
    `photo` is resampled smoothly, and `keep` leaves it alone. An image of 16-bit or float colour,
    such as a flow field, is rejected as `labels`."""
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
        return ("pillow",) if self.standardises or self.upright else ()

    @property
    def standardises(self) -> bool:
        """Whether it is asked for more than a check."""
        return bool(self.resize or self.buckets or self.format)

    @model_validator(mode="after")
    def _each_key_acts(self) -> "Images":
        if "fit" in self.model_fields_set and not self.resize:
            raise mistake("fit", "does nothing without `resize`. Add that, or remove this.")
        if self.buckets and self.resize:
            raise mistake("buckets", "sets the size itself. Remove `resize`.")
        if (self.treat or {}).get(self.column) == "keep":
            raise mistake(f"treat.{self.column}", "is the step's own column, so it cannot be kept.")
        if "quality" in self.model_fields_set and self.format == "png":
            raise mistake("quality", "does nothing for png, which is lossless. Remove it.")
        return self
