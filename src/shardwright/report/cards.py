"""Makes the card that shows one sample: its media, and its other values in a few words."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pyarrow as pa

from shardwright.core.samples import columns
from shardwright.core.samples.columns import KEY
from shardwright.core.samples.nested import noted, reach
from shardwright.core.samples.values import to_values
from shardwright.report.display import brief, is_picture, thumbnail
from shardwright.report.tokens import Decoder, Run
from shardwright.util.magic import media_format
from shardwright.util.words import size_text

THUMBNAIL, MOST_MEDIA, MOST_VALUES = 200, 6, 40
CAPTIONS = ("txt", "caption", "prompt", "text", "sentence", "cls", "label")
SOUND_BYTES, VIDEO_BYTES = 400_000, 1_000_000
"""Of a longer sound only the start is played. A larger video is not."""
MIME_SUBTYPES = {"mp3": "mpeg", "m4a": "mp4", "mov": "mp4", "mkv": "webm"}


@dataclass(frozen=True)
class Medium:
    kind: str
    url: str
    about: str


@dataclass
class Card:
    key: str
    media: list[Medium] = field(default_factory=list)
    caption: str = ""
    values: dict[str, str] = field(default_factory=dict)
    """All that is neither played, pictured nor the caption."""
    sequences: list[list[Run]] = field(default_factory=list)
    """The text that its token ids spell."""


def card_of(row: pa.RecordBatch, decoder: Decoder | None = None) -> Card:
    card = Card(row[KEY][0].as_py() or "")
    if decoder and (sequences := list(decoder.sequences(row))):
        card.sequences = sequences
        row = row.select([name for name in row.schema.names if name not in decoder.columns])
    for column in columns.user_fields(row.schema):
        media = list(islice(_media(column, row[column.name]), MOST_MEDIA - len(card.media)))
        card.media += media
        if not media or pa.types.is_struct(columns.item_type(column.type)):
            card.values[column.name] = _words(column, row[column.name])
    if name := next((name for name in CAPTIONS if name in card.values), None):
        card.caption = card.values.pop(name)
    card.values = dict(islice(card.values.items(), MOST_VALUES))
    return card


def files_in(column: pa.Field, cells: pa.Array) -> Iterator[tuple[str, bytes]]:
    """Yield the medium and bytes of each file, at any depth. Plain bytes may be an image too."""
    for path, inner in noted(column):
        if columns.item_type(inner.type) == pa.binary():
            for cell in reach(cells, path)[0].drop_null():
                data = cell.as_py()
                if kind := columns.medium(inner):
                    yield kind, data
                elif is_picture(data):
                    yield "image", data


def _media(column: pa.Field, cells: pa.Array) -> Iterator[Medium]:
    for kind, data in islice(files_in(column, cells), MOST_MEDIA):
        about = f"{column.name}: {brief(data) if kind == 'image' else size_text(len(data))}"
        if kind == "image":
            url = thumbnail(data, THUMBNAIL)
        elif kind == "audio":
            url = _playable(kind, data[:SOUND_BYTES])
            if len(data) > SOUND_BYTES:
                about += ", of which this is the start"
        else:
            url = _playable(kind, data) if len(data) <= VIDEO_BYTES else None
        if url:
            yield Medium(kind, url, about)


def _playable(kind: str, data: bytes) -> str | None:
    if (found := media_format(data[:64])) is None:
        return None
    return f"data:{kind}/{MIME_SUBTYPES.get(found, found)};base64,{base64.b64encode(data).decode()}"


def _words(column: pa.Field, cells: pa.Array) -> str:
    """Describe the one value in `cells`. A long tensor is given by its type."""
    shape = columns.tensor_shape(column)
    if cells.null_count == 0 and shape and shape[-1] > 8:
        return columns.describe(column)
    (value,) = to_values(cells)
    if names := columns.class_names(column):
        value = _with_class_names(value, names)
    return f"{value:.3g}" if isinstance(value, float) and abs(value) < 100 else brief(value)


def _with_class_names(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_with_class_names(item, names) for item in value]
    return names[value] if isinstance(value, int) and 0 <= value < len(names) else value
