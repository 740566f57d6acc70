"""The step `images`."""

import io
import math
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import NamedTuple

import pyarrow as pa
from PIL import ExifTags, Image, ImageOps

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.images import (
    LARGE_PIXELS,
    BadImage,
    Bytes,
    as_seen,
    load_pixels,
    open_image,
    sniff,
)
from shardwright.core.step import Step
from shardwright.steps.images.settings import Images
from shardwright.steps.rowwise import Dropped, drop_each, in_pieces, with_image_format
from shardwright.util.errors import BuildError
from shardwright.util.media import image_format

SIZE_COLUMNS = ("width", "height")
ROWS_AT_ONCE = 128
"""Re-encoded images can be far larger than those that were read."""
DRAFT_MARGIN = 1.25
"""So that the last word on every pixel is the resampling filter's."""
LOSSY = ("jpg", "webp", "avif")
TURNED = range(2, 9)

Size = tuple[int, int]


class KeptImage(NamedTuple):
    data: Bytes
    size: Size
    lost_frames: bool = False


class ImagesStep(Step[Images]):
    def needs(self, wanted: Wanted) -> Wanted:
        made = set(SIZE_COLUMNS if self.settings.size_columns else ())
        return None if wanted is None else wanted - made | {self.settings.column}

    def run(self, batches: Iterator[pa.RecordBatch], ledger: Ledger) -> Iterator[pa.RecordBatch]:
        return super().run(in_pieces(batches, ROWS_AT_ONCE), ledger)

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        field = self._field(columns.field_of(batch.schema, self.settings.column))
        batch = ledger.reject_nulls(batch, field.name)
        # Pillow warns of odd metadata. It lets go of the GIL to decode, resize and encode.
        with (
            warnings.catch_warnings(action="ignore"),
            ThreadPoolExecutor(self.context.threads) as pool,
        ):
            images = columns.cells(batch[field.name])
            small = list(pool.map(self._process_if_small, images))
            results = [  # large images one at a time
                self._process(data) if result is None else result
                for result, data in zip(small, images, strict=True)
            ]
        kept = [result for result in results if isinstance(result, KeptImage)]
        drops = {row: result for row, result in enumerate(results) if isinstance(result, Dropped)}
        batch = drop_each(batch, drops, ledger)
        ledger.warn(
            "{n} <image|images> had several frames, and the step `images` kept only the first.",
            sum(image.lost_frames for image in kept),
        )
        stored = pa.array([image.data for image in kept], pa.binary())
        batch = columns.replace_column(batch, field, stored)
        for axis, name in enumerate(SIZE_COLUMNS if self.settings.size_columns else ()):
            if name in batch.schema.names:
                batch = batch.drop_columns(name)
            sizes = pa.array([image.size[axis] for image in kept], pa.int32())
            batch = batch.add_column(batch.schema.get_field_index(columns.KEY), name, sizes)
        return batch

    def _field(self, field: pa.Field) -> pa.Field:
        """Return the field after the step, whose notes follow the format."""
        if field.type not in (pa.binary(), pa.null()):
            raise BuildError(
                f"'{field.name}' is {columns.describe(field)}, not the bytes of image files."
            )
        if self._format or not columns.is_image(field):
            return with_image_format(field, self._format)
        return field

    @property
    def _format(self) -> str | None:
        return image_format(self.settings.format or "")

    def _process_if_small(self, data: Bytes) -> KeptImage | Dropped | None:
        with suppress(BadImage):
            if math.prod(open_image(data).size) > LARGE_PIXELS:
                return None
        return self._process(data)

    def _process(self, data: Bytes) -> KeptImage | Dropped:
        try:
            with closing(open_image(data)) as image:
                return self._convert(image, data)
        except BadImage as error:
            return Dropped("rejected", str(error))

    def _convert(self, image: Image.Image, data: Bytes) -> KeptImage | Dropped:
        # Which side is which is not known before decoding, and these need not know.
        short, long = sorted(image.size)
        new_short, new_long = self._new_sides(short, long)
        if new_short < short:  # JPEG can decode at a fraction of its size; stay above the goal
            scale = DRAFT_MARGIN * new_short / short
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        load_pixels(image)
        if reason := self._unwanted(short, long):
            return Dropped("filtered", reason)

        own_format = sniff(data) or (image.format or "").lower()
        new_format = self._format or own_format
        resized = (new_short, new_long) != (short, long)
        turn = self.settings.upright and _is_turned(image)
        if not resized and not turn and new_format == own_format:
            return KeptImage(data, image.size)

        lost_frames = own_format != "jpg" and _is_animated(data)  # a JPEG's others are previews
        profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
        picture = as_seen(image)
        if resized:
            picture = self._resize(picture, new_short, new_long)
        return KeptImage(self._encode(picture, new_format, profile), picture.size, lost_frames)

    def _unwanted(self, short: int, long: int) -> str | None:
        least, ratio = self.settings.min_size, self.settings.max_aspect_ratio
        if least and short < least:
            return f"image too small: its shorter side is {short}, and `min_size` is {least}"
        if ratio and long / short > ratio:
            return f"image too elongated: {long} by {short}, and `max_aspect_ratio` is {ratio}"
        return None

    def _new_sides(self, short: int, long: int) -> Size:
        goal, fit = self.settings.resize, self.settings.fit
        if goal is None:
            return short, long
        if fit == "crop":
            return goal, goal
        scale = min(1, goal / (short if fit == "shorter_side" else long))
        return max(1, round(short * scale)), round(long * scale)

    def _resize(self, picture: Image.Image, short: int, long: int) -> Image.Image:
        if self.settings.fit == "crop":
            return ImageOps.fit(picture, (short, long), Image.Resampling.LANCZOS)
        size = (long, short) if picture.width >= picture.height else (short, long)
        return picture.resize(size, Image.Resampling.LANCZOS)

    def _encode(self, picture: Image.Image, extension: str, profile: bytes | None) -> bytes:
        options: dict[str, object] = {"icc_profile": profile} if profile else {}
        if extension in LOSSY:
            options["quality"] = self.settings.quality
        if extension == "avif":  # its bytes would depend on the machine's cores
            options["max_threads"] = 1
        picture.info = {}  # EXIF data and the like describe the old pixels
        file = io.BytesIO()
        try:
            picture.save(file, Image.registered_extensions()[f".{extension}"], **options)
        except (OSError, ValueError) as error:
            size = f"{picture.width}x{picture.height}"
            raise BadImage(f"image does not fit {extension}: {size} ({error})") from None
        return file.getvalue()


def _is_turned(image: Image.Image) -> bool:
    try:
        return image.getexif().get(ExifTags.Base.Orientation) in TURNED
    except Exception:  # viewers ignore broken EXIF data too
        return False


def _is_animated(data: Bytes) -> bool:
    """Tell whether it has several frames. It is opened anew, as asking moves through them."""
    try:
        return bool(getattr(open_image(data), "is_animated", False))
    except Exception:  # a later frame is broken
        return True
