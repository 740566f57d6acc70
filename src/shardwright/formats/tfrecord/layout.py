"""Decides how each feature becomes a column, from what was seen and what was declared.

Undeclared, a feature is a single value if no record has several, and else a list. Bytes are text if
all are UTF-8. A feature list has an item a step. A feature that a record lacks is null.
"""

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pyarrow as pa

from shardwright.core.samples import columns
from shardwright.core.samples.notes import Notes
from shardwright.formats.tfrecord.decoder import FeatureId
from shardwright.formats.tfrecord.settings import NUMBERS, Feature
from shardwright.formats.tfrecord.statistics import FeatureStatistics
from shardwright.formats.tfrecord.wire import BYTES, FLOATS, INTS, KIND_NAMES
from shardwright.util.errors import BuildError
from shardwright.util.text import decode

ARROW_NAMES = {"bytes": "binary", "image": "binary", "label": "int64"}


@dataclass(frozen=True)
class FeatureLayout:
    """All that a convert job needs to know of a feature. It travels in its field's notes."""

    feature: str
    is_list: bool
    dtype: str
    """As in the config, or `label`, or `null` for a feature that never has a kind."""
    shape: list[int]
    raw: str | None
    """`bytes` or `zlib`, if the numbers are stored as raw arrays."""

    @staticmethod
    def of(field: pa.Field) -> "FeatureLayout":
        return FeatureLayout(**Notes.of(field).tfrecord or {})

    @property
    def item_type(self) -> pa.DataType:
        return pa.type_for_alias(ARROW_NAMES.get(self.dtype, self.dtype))

    @property
    def is_tensor(self) -> bool:
        fixed = bool(self.shape) and -1 not in self.shape
        return fixed and self.dtype in NUMBERS and not self.is_list

    @property
    def kinds(self) -> tuple[int, ...]:
        """The kinds of `Feature` that it can be made from."""
        if self.dtype == "label":
            return INTS, BYTES
        return (INTS, FLOATS) if self.dtype in NUMBERS and not self.raw else (BYTES,)


def conflict(name: str, seen: FeatureStatistics) -> BuildError:
    (one, here), (other, there), *_ = seen.kinds.items()
    return BuildError(
        f"The feature '{name}' is {KIND_NAMES[one]} in {here} but {KIND_NAMES[other]} in {there}. "
        "`exclude` one of the files, or give the feature a type under `source.features`: "
        "numbers are then converted to it, and records that do not fit are rejected."
    )


def feature_field(
    name: str, feature: FeatureId, seen: FeatureStatistics, given: Feature
) -> pa.Field:
    """Make the feature's field, with its `FeatureLayout` in the notes."""
    names = _class_names(given)
    dtype = "label" if names else given.dtype or _inferred_dtype(seen)
    is_raw = dtype in NUMBERS and set(seen.kinds) == {BYTES} and given.shape is not None
    shape = given.shape
    if shape is None:
        shape = [-1] if seen.several else []
    raw = (given.compression or "bytes") if is_raw else None
    layout = FeatureLayout(*feature, dtype, shape, raw)
    if seen.kinds and not seen.kinds.keys() & set(layout.kinds):
        kind, place = next(iter(seen.kinds.items()))
        hint = "For raw arrays give a `shape` too. " if kind == BYTES else ""
        raise BuildError(
            f"The feature '{name}' is {KIND_NAMES[kind]} in {place}, so it cannot be read as "
            f"{dtype}. {hint}Correct it under `source.features`; the step `cast` converts between "
            "text and numbers."
        )
    field = _field(name, layout, names, seen)
    return replace(Notes.of(field), tfrecord=asdict(layout)).on(field)


def _inferred_dtype(seen: FeatureStatistics) -> str:
    types = {BYTES: "bytes" if seen.binary else "string", FLOATS: "float32", INTS: "int64"}
    return types[min(seen.kinds)] if seen.kinds else "null"


def _field(
    name: str, layout: FeatureLayout, names: list[str] | None, seen: FeatureStatistics
) -> pa.Field:
    if layout.is_tensor:
        return columns.tensor_field(name, layout.item_type, layout.shape)
    kind = layout.item_type
    for size in reversed(layout.shape):
        kind = pa.list_(kind, size)
    if layout.is_list:
        kind = pa.list_(kind)
    if names:
        return columns.label_field(name, names).with_type(kind)
    if layout.dtype == "image" and columns.is_list(kind):
        return Notes(images=True).field(name, kind)
    if layout.dtype == "image":
        return columns.image_field(name, seen.image_format)
    if kind == pa.binary() and seen.image_format:  # still bytes, but its member is `jpg`, not `bin`
        return Notes(member=seen.image_format).field(name, kind)
    return pa.field(name, kind)


def _class_names(given: Feature) -> list[str] | None:
    return read_names(Path(given.names_file).expanduser()) if given.names_file else given.names


def read_names(path: Path) -> list[str]:
    """Read class names, one a line. A repeated one gains its number: `datasets` needs that."""
    try:
        text = decode(path.read_bytes()).text
    except OSError as error:
        raise BuildError(f"Cannot read the class names in {path}: {error}.") from None
    except UnicodeError as error:
        raise BuildError(f"The class names in {path} are {error}. Save them as UTF-8.") from None
    lines = [line.strip() for line in re.split(r"[\r\n]", text)]
    names: dict[str, None] = {}
    for name in filter(None, lines):
        names[f"{name} ({len(names)})" if name in names else name] = None
    if not names:
        raise BuildError(f"{path} holds no class names. Write one on each line.")
    return list(names)
