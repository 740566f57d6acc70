"""Renders the report's two pages: the public one, and the full one."""

import math
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2
import yaml

from shardwright.report import left_out, lineage
from shardwright.report.charts import figure
from shardwright.report.sample_reader import SampleReader
from shardwright.report.splits import profile_split
from shardwright.report.tokens import Decoder
from shardwright.storage.result import summary
from shardwright.storage.result.guards import GENERATOR
from shardwright.storage.result.loading import loading_lines
from shardwright.storage.result.manifest import (
    OUTCOMES,
    REPORT,
    Manifest,
    ShardEntry,
    shard_entries,
    version_of,
)
from shardwright.storage.result.private import FULL_REPORT
from shardwright.util import words

SHARD_BARS, MOST_SPLITS = 120, 8


def write_reports(folder: Path, manifest: Manifest, full: Manifest, reader: SampleReader) -> None:
    """Write the result's report, and into the cache the full one, which shows dropped samples too.

    `full` has the whole reasons.
    """
    filled = [(name, split) for name, split in manifest["splits"].items() if split["samples"]]
    decoder = Decoder(reader.build, reader.columns)
    profiles = {
        name: profile_split(
            reader, decoder, name, sum(shard["bytes"] for shard in split["shards"]), number == 0
        )
        for number, (name, split) in enumerate(filled[:MOST_SPLITS])
    }
    threshold = left_out.threshold(reader, manifest)
    render = partial(
        template().render,
        generator=GENERATOR,
        outcomes=OUTCOMES,
        size=sum(entry["bytes"] for entry in shard_entries(manifest)),
        profiles=profiles,
        ancestors=lineage.ancestors(reader.build.config, manifest),
        percentages=summary.mix_percentages(manifest),
        bars={name: _bars(split["shards"]) for name, split in manifest["splits"].items()},
        # The default place, since no byte of a result may depend on the real one.
        loading=loading_lines(f"results/{manifest['name']}", manifest),
        config=yaml.safe_dump(manifest["config"], sort_keys=False, default_flow_style=None),
    )
    cut = replace(threshold, above=[], below=[]) if threshold else None
    page = render(manifest=manifest, dropped={}, threshold=cut, private=False)
    (folder / REPORT).write_text(page, encoding="utf-8")
    dropped = left_out.dropped_samples(reader, full)
    page = render(manifest=full, dropped=dropped, threshold=threshold, private=True)
    (reader.build.cache.root / FULL_REPORT).write_text(page, encoding="utf-8")


@cache
def template() -> jinja2.Template:
    """Compile the page once, as that takes longer than the rest of a small build."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        size=words.size_text,
        plural=words.plural,
        place=summary.place,
        n="{:,}".format,
        figure=figure,
        version=version_of,
    )
    for name in environment.list_templates(["j2", "css"]):  # or its pieces would wait for `render`
        environment.get_template(name)
    return environment.get_template("report.html.j2")


def _bars(shards: list[ShardEntry]) -> list[dict[str, Any]]:
    """Make one bar a shard or, with many, one for the smallest of each run of them."""
    step = math.ceil(len(shards) / SHARD_BARS) or 1
    runs = (list(enumerate(shards[at : at + step], at)) for at in range(0, len(shards), step))
    smallest = (min(run, key=lambda pair: pair[1]["bytes"]) for run in runs)
    return [{**shard, "number": number} for number, shard in smallest]
