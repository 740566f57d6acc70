"""Shows hits as JSON, as a table in the terminal, or as a contact sheet."""

import json
from importlib import resources
from typing import Any

import jinja2
from PIL.Image import Image
from rich.table import Table
from rich.text import Text

from shardwright.cli.jsonable import jsonable
from shardwright.cli.search.table import SCORE, Hit
from shardwright.core.samples.columns import KEY
from shardwright.report.display import as_url, thumbnail

THUMBNAIL = 320


def as_json(hits: list[Hit]) -> str:
    return json.dumps(jsonable(hits), indent=1)


def as_table(hits: list[Hit], caption: str | None) -> Table:
    """A table of scores, keys and captions, which is all that a terminal has room for."""
    names = [KEY, caption] if caption else [KEY]
    table = Table(SCORE, box=None, pad_edge=False)
    for name in names:
        table.add_column(_printable(name), overflow="fold")
    for hit in hits:
        table.add_row(f"{hit[SCORE]:.3f}", *(_printable(_brief(hit[name])) for name in names))
    return table


def _printable(text: str) -> Text:
    """Plain text, so that no markup or escape code in the data acts on the terminal."""
    return Text("".join(letter if letter.isprintable() else " " for letter in text))


def _brief(value: Any, limit: int = 300) -> str:
    if value is None:
        return ""
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if len(text) <= limit else f"{text[:limit]}…"


def as_html(
    hits: list[Hit], images: list[bytes | None], dataset: str, query: str | Image, where: str | None
) -> str:
    """A contact sheet, as one file that needs no other."""
    source = resources.files(__package__).joinpath("sheet.html.j2").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    tiles = [
        {
            "picture": thumbnail(data, THUMBNAIL) if data else None,
            "key": hit[KEY],
            "score": hit[SCORE],
            "fields": [(n, _brief(v)) for n, v in hit.items() if n not in (KEY, SCORE)],
        }
        for hit, data in zip(hits, images, strict=True)
    ]
    text, picture = (query, None) if isinstance(query, str) else (None, as_url(query, THUMBNAIL))
    return template.from_string(source).render(
        dataset=dataset, text=text, picture=picture, where=where, tiles=tiles
    )
