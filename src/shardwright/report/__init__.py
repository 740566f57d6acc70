"""`report.html`: one self-contained page, made from the manifest and the first few samples."""

import math
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
import yaml

from shardwright.base import words
from shardwright.outputs.base import Output
from shardwright.records.columns import KEY
from shardwright.report.display import brief, is_picture, thumbnail
from shardwright.result import summary
from shardwright.result.guards import GENERATOR
from shardwright.result.loading import loading_lines
from shardwright.result.manifest import OUTCOMES, Manifest, ShardEntry, shard_entries

SAMPLES, ROWS, THUMBNAIL, BARS = 18, 8, 200, 120
CAPTIONS = ("txt", "caption", "prompt", "text", "cls", "label")
# These differ in their last digits from one device to the next, and say nothing to a reader.
UNSHOWN = ("vector", "text_vector", "similarity")


@dataclass(frozen=True)
class Card:
    picture: str | None
    caption: str
    cells: dict[str, str]


def write_report(folder: Path, manifest: Manifest, output: Output[Any]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        size=words.size_text, plural=words.plural, place=summary.place, n="{:,}".format
    )
    shown = next(name for name, split in manifest["splits"].items() if split["samples"])
    samples = islice(output.read(folder, manifest, shown), SAMPLES)
    cards = [_card(sample, manifest) for sample in samples]
    pictures = any(card.picture for card in cards)
    page = environment.get_template("report.html.j2").render(
        generator=GENERATOR,
        manifest=manifest,
        outcomes=OUTCOMES,
        size=sum(entry["bytes"] for entry in shard_entries(manifest)),
        bars={name: _bars(split["shards"]) for name, split in manifest["splits"].items()},
        shown=shown,
        pictures=pictures,
        cards=cards if pictures else cards[:ROWS],
        # The default place, since no byte of a result may depend on the real one.
        loading=loading_lines(f"results/{manifest['name']}", manifest),
        config=yaml.safe_dump(manifest["config"], sort_keys=False, default_flow_style=None),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _card(sample: dict[str, Any], manifest: Manifest) -> Card:
    hidden = UNSHOWN if "embed" in manifest["config"] else ()
    cells = {name: brief(value) for name, value in sample.items() if name not in hidden}
    thumbnails = (thumbnail(data, THUMBNAIL) for data in filter(is_picture, sample.values()))
    picture = next(filter(None, thumbnails), None)
    name = next((name for name in (*CAPTIONS, KEY) if name in cells), None)
    caption = cells[name] if name else ""
    if name in ("cls", "label") and len(manifest["classes"]) == 1:
        (classes,) = manifest["classes"].values()
        caption = dict(enumerate(classes)).get(int(caption) if caption.isdecimal() else -1, caption)
    return Card(picture, caption, cells)


def _bars(shards: list[ShardEntry]) -> list[dict[str, Any]]:
    """One bar a shard or, with many, one for the smallest of each run of them."""
    step = math.ceil(len(shards) / BARS) or 1
    runs = (list(enumerate(shards[at : at + step], at)) for at in range(0, len(shards), step))
    smallest = (min(run, key=lambda pair: pair[1]["bytes"]) for run in runs)
    return [{**shard, "number": number} for number, shard in smallest]
