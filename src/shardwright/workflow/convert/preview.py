"""The first samples of a dataset after its steps, made in a temporary cache."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from shardwright.config.dataset import Dataset
from shardwright.config.top import Config
from shardwright.core.condition import Condition
from shardwright.core.database import Database
from shardwright.core.errors import about
from shardwright.core.ledger import Ledger
from shardwright.core.output import open_output
from shardwright.core.samples.columns import POSITION
from shardwright.storage.cache.entries import Cache
from shardwright.storage.inputs.bad_files import allow_bad
from shardwright.storage.inputs.cached import download_entry, files_to_download
from shardwright.storage.inputs.input import Input
from shardwright.storage.inputs.listing import Listing, list_inputs
from shardwright.storage.inputs.remote import download
from shardwright.util.errors import BadFile
from shardwright.util.words import counted
from shardwright.workflow.convert.models import make_model
from shardwright.workflow.convert.prepare import Prepared

MOST_INPUTS, QUICK_BYTES = 40, 10**7


@dataclass(frozen=True)
class Preview:
    rows: pa.Table
    drops: list[dict[str, object]]
    """The samples that were dropped before or among those rows."""
    inputs: int
    inspected: int
    """How many of the inputs the types come from."""
    warnings: list[str]


def preview(config: Config, name: str, count: int) -> Preview:
    dataset = config.datasets[name]
    with tempfile.TemporaryDirectory() as folder:
        cache = Cache(Path(folder), Path(folder))
        listing = list_inputs(config, name, cache.root)
        few = Listing(_few(dataset, listing.inputs), listing.tables)
        _fetch(dataset, few, cache)
        prepared = Prepared(dataset, few, cache, Database(cache.root))
        batches, drops, noted = _first_rows(prepared, count)
    rows = pa.Table.from_batches(batches, prepared.schemas.final)
    partial = len(few.inputs) < len(listing.inputs)  # most of a table's rows then match nothing
    warnings = [
        w
        for w in prepared.warnings
        if not (partial and w in getattr(prepared.extra, "warnings", ()))
    ]
    warnings += [counted(message, number) for message, number in sorted(noted.items())]
    return Preview(rows, drops, len(listing.inputs), len(few.inputs), warnings)


def _few(dataset: Dataset, inputs: list[Input]) -> list[Input]:
    """The first input and, where looking is cheap, an even spread of the others. Loose files are
    listed by now, so all of them count unless that means reading their `.json` files."""
    if inputs[0].files[0].url:
        return inputs[:1]
    if dataset.source.infers_by_reading and sum(item.size for item in inputs) > QUICK_BYTES:
        return inputs[:1]
    names = (file.name for item in inputs for file in item.files)
    if inputs[0].loose and not any(name.endswith(".json") for name in names):
        return inputs
    return inputs[:: -(-len(inputs) // MOST_INPUTS)]


def _fetch(dataset: Dataset, listing: Listing, cache: Cache) -> None:
    """Download what conversion needs. Nothing is embedded, so that model is left where it is."""
    for file in files_to_download(dataset, listing):
        with cache.create(download_entry(file)) as draft:
            download(file, draft.folder)
    for component in dataset.converters:
        for model in component.models():
            make_model(cache, model)


def _first_rows(
    prepared: Prepared, count: int
) -> tuple[list[pa.RecordBatch], list[dict[str, object]], Counter[str]]:
    dataset = prepared.pipeline.dataset
    output = open_output(dataset, prepared.schemas.final)
    batches, drops, warnings = [], [], Counter[str]()
    where = Condition(dataset.where) if dataset.where else None
    if where and dataset.embed and set(where.columns) & set(dataset.embed.columns):
        where = None  # nothing is embedded here
    for item, rows in prepared.readable():
        ledger, last = Ledger(item.name), None
        try:
            for batch in prepared.pipeline.run(item, rows, prepared.schemas, ledger):
                if where:
                    with about("where"):
                        batch = ledger.drop(batch, ~where.holds(batch), "filtered", "fails `where`")
                    if not len(batch):
                        continue
                batches.append(output.encode(batch, ledger).batch[:count])
                count -= len(batches[-1])
                if not count:
                    last = max(batches[-1][POSITION].to_pylist())
                    break
        except BadFile as error:
            allow_bad(item, str(error), dataset)
        own = ledger.drops().sort_by("position")[:1000].to_pylist()
        drops += [drop for drop in own if last is None or drop["position"] <= last]
        warnings += ledger.warnings
        if not count:
            break
    return batches, drops, warnings
