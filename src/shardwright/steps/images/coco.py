"""Moves the fields of a COCO table with their image. Each holds a list, with an item an object."""

from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from shardwright.core.samples.images import BadImage
from shardwright.steps.images.boxes import Numbers, each_list, move
from shardwright.steps.images.geometry import Geometry, turned_size

FRACTIONAL = ("bbox", "area", "segmentation", "keypoints")


def frame_of(geometry: Geometry, width: Any, height: Any) -> Geometry:
    """Leave out the turn if the table's size shows that the upright image was annotated."""
    is_upright = (width, height) == geometry.shown != geometry.stored
    return replace(geometry, orientation=1) if is_upright else geometry


def move_field(name: str, fields: dict[str, Any], geometry: Geometry) -> Any:
    """Return the new value of one of a sample's fields."""
    value = fields[name]
    if name in ("width", "height"):
        return type(value)(geometry.size[name == "height"])
    if name == "bbox":
        return move(value, "xywh", geometry)
    if name == "keypoints":
        return each_list(value, 3, lambda rows: _keypoints(rows, geometry))
    if name == "area":
        boxes = fields.get("bbox") or [None] * len(value)
        return [_area(area, box, geometry) for area, box in zip(value, boxes, strict=True)]
    return [
        _run_lengths(one, geometry) if isinstance(one, dict) else move(one, "xy", geometry)
        for one in value
    ]


def _keypoints(rows: Numbers, geometry: Geometry) -> Numbers:
    """One that the crop takes away becomes unlabelled, which COCO writes as three zeros."""
    points = geometry.move(rows[:, :2])
    is_kept = (rows[:, 2] > 0) & ((points >= 0) & (points <= geometry.size)).all(axis=1)
    return np.where(is_kept[:, None], np.column_stack([points, rows[:, 2]]), 0)


def _area(area: Any, box: Any, geometry: Geometry) -> Any:
    """Scale an object's area as that of its box, which a crop may have clipped."""
    if not isinstance(area, int | float):
        return area
    moved = move(box, "xywh", geometry)
    if moved and box[2] * box[3] > 0:
        return area * moved[2] * moved[3] / (box[2] * box[3])
    return area * geometry.scale[0] * geometry.scale[1]


def _run_lengths(mask: dict[str, Any], geometry: Geometry) -> dict[str, Any]:
    """Move a mask that is stored as the lengths of its runs, column by column, zeros first."""
    stated, size = mask.get("counts"), mask.get("size")
    if size == list(geometry.shown[::-1]) != list(geometry.stored[::-1]):
        geometry = replace(geometry, orientation=1)
    width, height = turned_size(geometry.shown, geometry.orientation)
    counts = _from_text(stated) if isinstance(stated, str) else stated
    is_counts = isinstance(counts, list) and all(
        isinstance(n, int | float) and n >= 0 for n in counts
    )
    if not is_counts or sum(map(int, counts or ())) != width * height:
        raise BadImage(f"bad boxes: a run-length mask of size {size} does not fit the image")
    runs = np.array(counts, np.int64)
    values = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(width, height)
    moved = geometry.resample(geometry.turn(Image.fromarray(values.T)), Image.Resampling.NEAREST)
    flat = np.asarray(moved).T.ravel()
    edges = np.flatnonzero(np.diff(flat, prepend=0))
    lengths = np.diff(edges, prepend=0, append=len(flat)).tolist()
    counts = _to_text(lengths) if isinstance(stated, str) else lengths
    return mask | {"size": list(geometry.size[::-1]), "counts": counts}


def _from_text(text: str) -> list[int]:
    """Read COCO's text: 5 bits a character, and from the fourth count on, differences."""
    counts: list[int] = []
    number = shift = 0
    for code in (ord(character) - 48 for character in text):
        number, shift = number | (code & 31) << shift, shift + 5
        if not code & 32:
            number -= (code & 16) >> 4 << shift
            counts.append(number + (counts[-2] if len(counts) > 2 else 0))
            number = shift = 0
    return counts


def _to_text(counts: list[int]) -> str:
    codes = []
    for place, count in enumerate(counts):
        number, more = count - (counts[place - 2] if place > 2 else 0), True
        while more:
            code, number = number & 31, number >> 5
            more = number != (-1 if code & 16 else 0)
            codes.append(48 + code + 32 * more)
    return bytes(codes).decode()
