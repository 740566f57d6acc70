"""The columns that follow a sample's image when it is turned, scaled or cropped."""

import json
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from shardwright.core.samples import columns
from shardwright.core.samples.fields import possible_columns
from shardwright.core.samples.images import BadImage, is_deep, sniff
from shardwright.core.samples.nested import leaves, recast
from shardwright.core.samples.notes import Notes
from shardwright.steps.images import boxes, coco
from shardwright.steps.images.geometry import Geometry, same_aspect, turned_size
from shardwright.steps.images.picture import LABEL_NAMES, Picture
from shardwright.steps.images.settings import Images
from shardwright.util.errors import BuildError, suggest

BOX_NAMES = re.compile(r"box(es)?$|keypoints|landmarks|polygons?$", re.I)
OTHER_SIZE = (
    "{{n}} <image|images> in '{}' did not have the size of the sample's own, so <it was|they were> "
    "not resized, turned or cropped with it. See `images.treat`."
)
UNNAMED_BOXES = (
    "'{}' may hold boxes or points, and did not move with {{n}} <image|images> that changed. "
    "Name it in `images.boxes`."
)


class Followers:
    def __init__(self, settings: Images, schema: pa.Schema) -> None:
        self._settings, self._schema = settings, schema
        treat = settings.treat or {}
        for name in treat:
            columns.field_of(schema, name)
        others = [
            field
            for field in columns.user_fields(schema)
            if field.name != settings.column and treat.get(field.name) != "keep"
        ]
        self._images = [field.name for field in others if _may_hold_images(field)]
        self._boxes: list[tuple[str, list[str], str]] = []
        """Each one's column, its path within that, and the order of its numbers."""
        named = set()
        for name, order in (settings.boxes or {}).items():
            column = next((c for c in possible_columns(name) if c in schema.names), name)
            named.add(columns.field_of(schema, column).name)
            if order != "keep":
                self._boxes.append((column, name[len(column) :].split(".")[1:], order))
        unnamed = [field for field in others if field.name not in named]
        self._coco = {Notes.of(f).coco or "": f.name for f in unnamed if Notes.of(f).coco}
        self._suspects = [f.name for f in unnamed if not Notes.of(f).coco and _may_hold_boxes(f)]

    def with_fractions(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Make floats of the integers that will be scaled."""
        paths = [(column, path) for column, path, _ in self._boxes]
        if self._settings.standardises or self._settings.upright:
            fractional = [self._coco[name] for name in coco.FRACTIONAL if name in self._coco]
            paths += [(c, []) for c in fractional if _holds_numbers(batch.schema.field(c).type)]
        for column, path in paths:
            field = batch.schema.field(column)
            field = field.with_type(_with_floats(field, path))
            batch = columns.replace_column(batch, field, recast(batch[column], field.type))
        return batch

    def follow(
        self, batch: pa.RecordBatch, row: int, geometry: Geometry, warnings: list[str]
    ) -> dict[str, Any]:
        """Return a row's new values, by column, or raise `BadImage`."""
        changed = {}
        for name in self._images:
            try:
                change = partial(self._image, name, geometry, warnings)
                changed[name] = _each_file(batch[name][row].as_py(), change)
            except BadImage as error:
                raise BadImage(f"{error}, in '{name}'") from None
        for name, path, order in self._boxes:
            value = changed[name] if name in changed else batch[name][row].as_py()
            changed[name] = _at(value, path, partial(boxes.move, order=order, geometry=geometry))
        stored = {field: batch[name][row].as_py() for field, name in self._coco.items()}
        texts = {f for f in stored if Notes.of(self._schema.field(self._coco[f])).free_json}
        fields = {f: json.loads(v) if f in texts else v for f, v in stored.items() if v is not None}
        frame = coco.frame_of(geometry, fields.get("width"), fields.get("height"))
        for field in fields:
            try:
                value = coco.move_field(field, fields, frame)
            except (TypeError, ValueError, IndexError):
                raise BadImage(f"bad boxes: `{field}` is not as COCO has it") from None
            changed[self._coco[field]] = _json(value) if field in texts else value
        warnings += [UNNAMED_BOXES.format(_escaped(name)) for name in self._suspects]
        return changed

    def _image(self, column: str, geometry: Geometry, warnings: list[str], data: bytes) -> bytes:
        if sniff(data) is None:
            return data
        try:
            picture = Picture(data)
        except BadImage:
            if columns.holds_images(self._schema.field(column)):
                raise
            return data  # plain bytes can start like an image
        kind = (self._settings.treat or {}).get(column)
        fits = same_aspect if kind or LABEL_NAMES.search(column) else operator.eq
        if picture.orientation == 1 and fits(picture.shown, geometry.stored):
            own = geometry.at_size(turned_size(picture.shown, geometry.orientation))
        elif fits(picture.shown, geometry.shown):
            own = replace(geometry.at_size(picture.shown), orientation=picture.orientation)
        else:
            warnings.append(OTHER_SIZE.format(_escaped(column)))
            return data
        if own.is_identity:
            return data
        picture.decode()
        if kind == "labels" or (kind is None and picture.holds_labels(column)):
            data = picture.as_labels(own, picture.format)
        else:
            keeps_mode = picture.image.mode in ("L", "LA", "RGBA") and not is_deep(picture.image)
            mode = picture.image.mode if keeps_mode else "RGB"
            data = picture.as_photo(own, picture.format, self._settings.quality, mode)
        warnings += picture.warnings
        return data


def _may_hold_images(field: pa.Field) -> bool:
    if columns.medium(field) not in (None, "image") or Notes.of(field).shape is not None:
        return False
    return any(leaf.type == pa.binary() for leaf, _ in leaves(pa.nulls(0, field.type)))


def _may_hold_boxes(field: pa.Field) -> bool:
    kind = columns.item_type(field.type)
    if pa.types.is_struct(kind):
        return any(map(_may_hold_boxes, kind)) or bool(BOX_NAMES.search(field.name))
    return bool(BOX_NAMES.search(field.name)) and kind != pa.binary()


def _holds_numbers(kind: pa.DataType) -> bool:
    return columns.is_number(columns.item_type(kind))


def _with_floats(field: pa.Field, path: Sequence[str]) -> pa.DataType:
    """Return the field's type with floats at the end of `path`. Raise if no numbers are there."""
    kind = field.type
    if columns.is_list(kind):
        item = _with_floats(field.with_type(kind.value_type), path)
        return pa.list_(item, kind.list_size if pa.types.is_fixed_size_list(kind) else -1)
    if path and pa.types.is_struct(kind):
        if path[0] not in kind.names:
            raise BuildError(f"'{field.name}' has no '{path[0]}'. {suggest(path[0], kind.names)}")
        inner = _with_floats(kind.field(path[0]), path[1:])
        return pa.struct([f.with_type(inner) if f.name == path[0] else f for f in kind])
    if kind in (pa.string(), pa.binary(), pa.null()):  # JSON, or no value at all
        return kind
    if path or not columns.is_number(kind):
        raise BuildError(f"'{field.name}' holds {kind}, not lists of numbers.")
    return kind if kind in (pa.float32(), pa.float64()) else pa.float64()


def _each_file(value: Any, change: Callable[[bytes], bytes]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_each_file(item, change) for item in value)
    if isinstance(value, dict):
        return {key: _each_file(item, change) for key, item in value.items()}
    return change(value) if isinstance(value, bytes) else value


def _at(value: Any, path: Sequence[str], change: Callable[[Any], Any]) -> Any:
    """Change what lies at a path of fields, through any lists and JSON text."""
    if isinstance(value, str | bytes):
        try:
            text = _json(_at(json.loads(value), path, change))
        except (ValueError, RecursionError):
            raise BadImage(f"bad boxes: {value[:60]!r} is not JSON") from None
        return text if isinstance(value, str) else text.encode()
    if not path:
        return change(value)
    if isinstance(value, list):
        return [_at(item, path, change) for item in value]
    if isinstance(value, dict) and path[0] in value:
        return value | {path[0]: _at(value[path[0]], path[1:], change)}
    return value


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _escaped(name: str) -> str:
    """Keep a column's name from being read as part of a warning's template."""
    return re.sub(r"[<>{}]", "_", name)
