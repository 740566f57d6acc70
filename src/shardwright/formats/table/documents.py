"""Finds the rows in a JSON document: a list, an object with a file's name as each key, or COCO."""

import json
from collections import defaultdict
from typing import Any

from shardwright.config.table import Table
from shardwright.core.samples.names import fold
from shardwright.util.compression import open_unpacked
from shardwright.util.errors import BadFile, suggest
from shardwright.util.text import decode

Row = dict[str, Any]
Id = int | float | str
COCO_GEOMETRY = ("width", "height", "bbox", "area", "segmentation", "keypoints")


def read_document(path: str, encoding: str | None = None) -> Any:
    try:
        with open_unpacked(path) as file:
            return json.loads(decode(file.read(), encoding).text)
    except (ValueError, RecursionError) as error:
        raise BadFile(f"it is not one JSON document ({error})") from None


def rows_of(document: Any, settings: Table) -> list[Any]:
    if settings.coco:
        return _coco(document)
    if settings.field is not None:
        fields = document if isinstance(document, dict) else {}
        if settings.field not in fields:
            raise BadFile(f"it has no field '{settings.field}'. {suggest(settings.field, fields)}")
        document = fields[settings.field]
    if isinstance(document, list):
        return document
    if is_coco(document):
        raise BadFile("it is in COCO's format. Set `coco: true` for the table")
    if not isinstance(document, dict) or fold(settings.key) in map(fold, document):
        return [document]
    return [
        {settings.key: name} | (value if isinstance(value, dict) else {"value": value})
        for name, value in document.items()
    ]


def is_coco(document: Any) -> bool:
    """Whether it is COCO by its first rows, so that a fault in a later one is reported."""
    if not isinstance(document, dict):
        return False
    images, annotations = document.get("images"), document.get("annotations", [])
    return (
        isinstance(images, list)
        and isinstance(annotations, list)
        and bool(images)
        and _all_have(images[:1], "id")
        and _all_have(annotations[:1], "image_id")
    )


def _all_have(rows: Any, name: str) -> bool:
    return isinstance(rows, list) and all(
        isinstance(row, dict) and isinstance(row.get(name), Id) for row in rows
    )


def _coco(document: Any) -> list[Row]:
    """A row for each image. Each field of the annotations is a list, with an item for each."""
    if not is_coco(document):
        raise BadFile(
            "it is not COCO's format: `images` with an `id`, `annotations` with an `image_id`"
        )
    images, annotations = document["images"], document.get("annotations", [])
    for field, rows, name in (("images", images, "id"), ("annotations", annotations, "image_id")):
        for number, row in enumerate(rows, 1):
            if not _all_have([row], name):
                raise BadFile(f"item {number} of `{field}` has no `{name}`")
    categories = document.get("categories", [])
    names = (
        {category["id"]: category.get("name") for category in categories}
        if _all_have(categories, "id")
        else {}
    )
    by_image: dict[Id, list[Row]] = defaultdict(list)
    for annotation in annotations:
        if names and isinstance(annotation.get("category_id"), Id):
            annotation.setdefault("category", names.get(annotation["category_id"]))
        by_image[annotation.pop("image_id")].append(annotation)
    ids = {image["id"] for image in images}
    for image_id in by_image:
        if image_id not in ids:
            raise BadFile(f"an annotation has the image_id {image_id!r}, which is no image's `id`")
    taken = {name for image in images for name in image}
    fields = dict.fromkeys(name for annotation in annotations for name in annotation)
    columns = {name: f"annotation_{name}" if name in taken else name for name in fields}
    rows = []
    for image in images:
        own = by_image[image["id"]]
        rows.append(
            image | {column: [one.get(name) for one in own] for name, column in columns.items()}
        )
    return rows
