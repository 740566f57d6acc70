"""Works out all that a dataset's conversions share: schemas, side table and files to load."""

import json
import math
from collections.abc import Iterator

import pyarrow as pa

from shardwright.config.dataset import Dataset
from shardwright.core.context import Context
from shardwright.formats.table.in_archives import unpack_tables
from shardwright.formats.table.settings import Table
from shardwright.index.join.slices import LABEL, MATCHED, SlicedTable
from shardwright.storage.cache.entries import Cache
from shardwright.storage.cache.models import model_folder
from shardwright.storage.cache.step_code import StepCode
from shardwright.storage.inputs.bad_files import allow_bad
from shardwright.storage.inputs.cached import schema_entries
from shardwright.storage.inputs.input import Input
from shardwright.storage.inputs.listing import Listing
from shardwright.util.errors import BuildError
from shardwright.workflow.convert.input_schemas import cache_input_schema, read_members
from shardwright.workflow.convert.links import Links
from shardwright.workflow.convert.pipeline import Pipeline
from shardwright.workflow.convert.warnings import input_warnings

HEADS = 16
"""A guess at the types looks at the heads of so many inputs."""


def open_pipeline(dataset: Dataset, cache: Cache, threads: int) -> Pipeline:
    models = {model: model_folder(cache, model) for model in dataset.models()}
    return Pipeline(dataset, Context(dataset.seed, threads, models, StepCode(cache.root)))


class Prepared:
    def __init__(
        self, dataset: Dataset, listing: Listing, cache: Cache, threads: int, guess: bool = False
    ) -> None:
        """With `guess`, inputs whose schemas are not cached are judged by a few of their heads."""
        self.pipeline = open_pipeline(dataset, cache, threads)
        self.inputs = listing.inputs
        self.entries = schema_entries(dataset, self.inputs)
        self.inferred = [cache.lookup(entry) or {} for entry in self.entries]
        """For each input: its `types`, or why it is `bad`, or nothing if the guess passed it by."""
        self.unknown = [number for number, meta in enumerate(self.inferred) if not meta]
        if guess:
            self._guess_schemas()
        else:
            self._infer_schemas(cache)
        types_of = []
        for item, meta in zip(self.inputs, self.inferred, strict=True):
            if "bad" in meta:
                allow_bad(item, meta["bad"], dataset)
            elif meta:
                types_of.append((item, meta["types"]))
        if not types_of:
            raise BuildError(
                f"No input can be read. {self.inputs[0].origin}: {self.inferred[0]['bad']}. "
                "Check `source.format` and `source.files`."
            )
        self._cache, self.links = cache, Links(self.pipeline, cache)
        wanted = self.pipeline.wanted()
        self._kept = lambda name: (
            name not in dataset.source.templates and (wanted is None or name in wanted)
        )
        wider = wanted and wanted | self.links.asks_for
        source = self.pipeline.source.unify_schemas(types_of, wider)
        self.warnings = [
            *input_warnings(dataset, self.inputs),
            *self.pipeline.source.schema_warnings(types_of),
        ]

        self.table, (tables, unpacked) = None, unpack_tables(listing.tables, cache)
        if isinstance(dataset.table, Table):
            members = [(item, self._members(number)) for number, item in enumerate(self.inputs)]
            self.table = SlicedTable(
                dataset.table, tables, members, wider, source, dataset.source.noun
            )
            self.warnings = self.table.warnings + self.warnings
        joined = self.table.schema if self.table else pa.schema([])
        self._find_links(pa.schema([*source, *joined]))
        self.other_entries = [*unpacked, *self.links.entries.values()]

        source, joined = (
            pa.schema(f for f in s if f.name not in dataset.source.templates)
            for s in (source, joined)
        )
        extra = pa.schema([*joined, *self.links.fields()])
        try:
            self.schemas = self.pipeline.resolve_schemas(source, extra, self.readable)
        except BuildError as error:
            files = [types_of[0][0].origin, *(table.origin for table in listing.tables[:1])]
            raise BuildError(
                *error.args, f"  (The columns are those of {' and '.join(files)}.)"
            ) from None

    def _infer_schemas(self, cache: Cache) -> None:
        source, dataset = self.pipeline.source, self.pipeline.dataset
        for number in self.unknown:
            cache_input_schema(cache, self.entries[number], self.inputs[number], source, dataset)
            self.inferred[number] = cache.meta(self.entries[number])
        self.unknown = []

    def _guess_schemas(self) -> None:
        for number in self.unknown[:: math.ceil(len(self.unknown) / HEADS)]:
            types = self.pipeline.source.guess_schema(self.inputs[number])
            self.inferred[number] = {"types": json.loads(json.dumps(types))}  # as if it were cached

    def _members(self, number: int) -> pa.Array:
        return read_members(self._cache.root / self.entries[number], self.inferred[number])

    def _find_links(self, offered: pa.Schema) -> None:
        self.links.check(offered)
        for number, item in enumerate(self.inputs if self.links.asks_for else ()):
            if "bad" not in self.inferred[number]:
                names = self._members(number).to_pylist()
                names = [file.name for file in item.files[: len(names)]] if item.loose else names
                self.links.find(
                    item, self.entries[number], names, self.table and self.table.slice(number)
                )

    def slice(self, number: int) -> pa.RecordBatch | None:
        """What the table adds to an input, and the files that `load` names for it, by position."""
        links = self.links.of(self.inputs[number])
        if self.table is None:
            return pa.record_batch(links) if links else None
        rows = self.table.slice(number)
        rows = rows.select([n for n in rows.schema.names if n in (MATCHED, LABEL) or self._kept(n)])
        for name, column in links.items():
            rows = rows.append_column(name, column)
        return rows

    def readable(self) -> Iterator[tuple[Input, pa.RecordBatch | None]]:
        """The inputs that were not skipped, each with its slice of the table."""
        for number, item in enumerate(self.inputs):
            if "bad" not in self.inferred[number]:
                yield item, self.slice(number)
