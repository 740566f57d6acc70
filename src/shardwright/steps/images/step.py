"""The step `images`."""

import math
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import pyarrow as pa

from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.images import LARGE_PIXELS, BadImage, Bytes, is_deep, open_image
from shardwright.core.step import Step
from shardwright.steps.images.followers import Followers
from shardwright.steps.images.geometry import Geometry, Size, nearest_bucket
from shardwright.steps.images.picture import LABEL_NAMES, Picture
from shardwright.steps.images.settings import Buckets, Images
from shardwright.steps.rowwise import Dropped, drop_each, in_pieces, with_image_format
from shardwright.util.errors import BuildError
from shardwright.util.media import image_format

SIZE_COLUMNS = ("width", "height")
BUCKET_COLUMNS = ("bucket", "original_size", "crop_corner", "target_size")
ROWS_AT_ONCE = 128
"""Re-encoded images can be far larger than those that were read."""


class KeptImage(NamedTuple):
    data: Bytes
    geometry: Geometry
    followers: dict[str, Any]
    """The new values of the columns that changed with it."""
    warnings: list[str]


class ImagesStep(Step[Images]):
    def __init__(self, settings: Images, context: Context) -> None:
        super().__init__(settings, context)
        self.finds_fields = bool(settings.boxes)  # they change where they lie, and not in a copy

    def needs(self, wanted: Wanted) -> Wanted:
        made = {*SIZE_COLUMNS} if self.settings.size_columns else set()
        made |= {*BUCKET_COLUMNS} if self.settings.buckets else set()
        named = {self.settings.column, *(self.settings.boxes or ()), *(self.settings.treat or ())}
        return None if wanted is None else wanted - made | named

    def run(self, batches: Iterator[pa.RecordBatch], ledger: Ledger) -> Iterator[pa.RecordBatch]:
        return super().run(in_pieces(batches, ROWS_AT_ONCE), ledger)

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        field = self._field(columns.field_of(batch.schema, self.settings.column))
        followers = Followers(self.settings, batch.schema)
        batch = followers.with_fractions(ledger.reject_nulls(batch, field.name))
        images = columns.cells(batch[field.name])
        process = partial(self._process, batch, followers)
        # Pillow warns of odd metadata. It lets go of the GIL to decode, resize and encode.
        with (
            warnings.catch_warnings(action="ignore"),
            ThreadPoolExecutor(self.context.threads) as pool,
        ):
            tasks = list(enumerate(images))
            small = list(pool.map(lambda t: None if _is_large(t[1]) else process(*t), tasks))
            results = [  # large images one at a time
                result or process(*task) for result, task in zip(small, tasks, strict=True)
            ]
        kept = [result for result in results if isinstance(result, KeptImage)]
        drops = {row: result for row, result in enumerate(results) if isinstance(result, Dropped)}
        batch = drop_each(batch, drops, ledger)
        for image in kept:
            for warning in image.warnings:
                ledger.warn(warning)
        batch = columns.replace_column(batch, field, pa.array([k.data for k in kept], pa.binary()))
        for name in {name for image in kept for name in image.followers}:
            pairs = zip(kept, batch[name].to_pylist(), strict=True)
            values = pa.array([k.followers.get(name, old) for k, old in pairs], batch[name].type)
            batch = columns.replace_column(batch, batch.schema.field(name), values)
        for name, values in self._added([image.geometry for image in kept]):
            batch = columns.put_column(batch, name, values)
        return batch

    def _added(self, geometries: list[Geometry]) -> Iterator[tuple[str, pa.Array]]:
        for axis, name in enumerate(SIZE_COLUMNS if self.settings.size_columns else ()):
            yield name, pa.array([one.size[axis] for one in geometries], pa.int32())
        if self.settings.buckets:
            pair = pa.list_(pa.int32())  # height first, as SDXL takes them
            yield "bucket", pa.array(["{}x{}".format(*g.size) for g in geometries], pa.string())
            yield "original_size", pa.array([one.shown[::-1] for one in geometries], pair)
            yield "crop_corner", pa.array([one.corner[::-1] for one in geometries], pair)
            yield "target_size", pa.array([one.size[::-1] for one in geometries], pair)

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

    @cached_property
    def _buckets(self) -> list[Size]:
        buckets = self.settings.buckets
        return buckets.sizes() if isinstance(buckets, Buckets) else buckets or []

    def _process(
        self, batch: pa.RecordBatch, followers: Followers, row: int, data: Bytes
    ) -> KeptImage | Dropped:
        try:
            picture = Picture(data)
            with closing(picture.image):
                geometry = self._geometry(picture)
                picture.decode(max(geometry.scale))
                if reason := self._unwanted(*sorted(picture.shown)):
                    return Dropped("filtered", reason)
                if not self._must_change(picture, geometry):
                    size = picture.image.size
                    return KeptImage(data, Geometry.scaling(1, size, size), {}, [])
                data = self._convert(picture, geometry)
            if geometry.is_identity:
                return KeptImage(data, geometry, {}, picture.warnings)
            changed = followers.follow(batch, row, geometry, picture.warnings)
            return KeptImage(data, geometry, changed, picture.warnings)
        except BadImage as error:
            return Dropped("rejected", str(error))

    def _geometry(self, picture: Picture) -> Geometry:
        goal, fit, shown = self.settings.resize, self.settings.fit, picture.shown
        if self._buckets:
            return Geometry.covering(
                picture.orientation, shown, nearest_bucket(shown, self._buckets)
            )
        if goal and fit == "crop":
            return Geometry.covering(picture.orientation, shown, (goal, goal))
        scale = min(1, goal / (min(shown) if fit == "shorter_side" else max(shown))) if goal else 1
        width, height = (max(1, round(side * scale)) for side in shown)
        return Geometry.scaling(picture.orientation, shown, (width, height))

    def _must_change(self, picture: Picture, geometry: Geometry) -> bool:
        # A bucket is the shape of the stored pixels.
        turns = picture.orientation != 1 and (self.settings.upright or bool(self._buckets))
        if turns or geometry.size != geometry.shown or self._format not in (None, picture.format):
            return True
        return (
            self.settings.standardises and is_deep(picture.image) and not self._is_labels(picture)
        )

    def _is_labels(self, picture: Picture) -> bool:
        """The step's own column is taken for photographs, unless it is named as masks are."""
        name = self.settings.column
        if kind := (self.settings.treat or {}).get(name):
            return kind == "labels"
        return (
            bool(LABEL_NAMES.search(name)) and self._format != "jpg" and picture.holds_labels(name)
        )

    def _convert(self, picture: Picture, geometry: Geometry) -> bytes:
        extension = self._format or picture.format
        if self._is_labels(picture):
            return picture.as_labels(geometry, extension)
        return picture.as_photo(geometry, extension, self.settings.quality)

    def _unwanted(self, short: int, long: int) -> str | None:
        least, ratio = self.settings.min_size, self.settings.max_aspect_ratio
        if least and short < least:
            return f"image too small: its shorter side is {short}, and `min_size` is {least}"
        if ratio and long / short > ratio:
            return f"image too elongated: {long} by {short}, and `max_aspect_ratio` is {ratio}"
        return None


def _is_large(data: Bytes) -> bool:
    with suppress(BadImage):
        return math.prod(open_image(data).size) > LARGE_PIXELS
    return False
