"""Settles everything that a dataset's conversions share: surveys, the table and the schemas."""

from collections.abc import Iterator

import pyarrow as pa

from shardwright.base.errors import BuildError
from shardwright.cache.entries import Cache
from shardwright.cache.loaded import Loaded
from shardwright.cache.models import model_folder
from shardwright.config import Dataset
from shardwright.engine.pipeline import Pipeline
from shardwright.engine.surveys import make_survey, read_members
from shardwright.inputs import Input, Listing
from shardwright.inputs.bad_files import allow_bad
from shardwright.inputs.cached import survey_entries
from shardwright.records.context import Context
from shardwright.tables.slices import SlicedTable


def open_pipeline(dataset: Dataset, cache: Cache, threads: int) -> Pipeline:
    models = {model: model_folder(cache, model) for model in dataset.models()}
    return Pipeline(dataset, Context(dataset.seed, threads, models, Loaded(cache.root)))


class Prepared:
    def __init__(self, dataset: Dataset, listing: Listing, cache: Cache, threads: int) -> None:
        self.pipeline = open_pipeline(dataset, cache, threads)
        self.inputs = listing.inputs
        self.entries = survey_entries(dataset, self.inputs)
        self.surveys = []
        for item, entry in zip(self.inputs, self.entries, strict=True):
            if (survey := cache.lookup(entry)) is None:
                make_survey(cache, entry, item, self.pipeline.source, dataset)
                survey = cache.meta(entry)
            if "bad" in survey:
                allow_bad(item, survey["bad"], dataset)
            self.surveys.append(survey)

        pairs = zip(self.inputs, self.surveys, strict=True)
        facts = [(item, survey["facts"]) for item, survey in pairs if "bad" not in survey]
        if not facts:
            raise BuildError(
                f"No input can be read. {self.inputs[0].origin}: {self.surveys[0]['bad']}. "
                "Check `source.format` and `source.files`."
            )
        wanted = self.pipeline.wanted()
        source = self.pipeline.source.settle(facts, wanted)

        self.table = None
        if dataset.table:
            folders = (cache.root / entry for entry in self.entries)
            paths = map(read_members, folders, self.surveys)
            members = list(zip((item.split for item in self.inputs), paths, strict=True))
            self.table = SlicedTable(dataset.table, listing.tables, members, wanted, source.names)
        extra = self.table.schema if self.table else pa.schema([])
        try:
            self.schemas = self.pipeline.settle(source, extra, self.readable)
        except BuildError as error:
            files = [facts[0][0].origin, *(table.origin for table in listing.tables[:1])]
            raise BuildError(
                f"{error}\n  (The columns are those of {' and '.join(files)}.)"
            ) from None

    def slice(self, number: int) -> pa.RecordBatch | None:
        return self.table.slice(number) if self.table else None

    def readable(self) -> Iterator[tuple[Input, pa.RecordBatch | None]]:
        """The inputs that were not skipped, each with its slice of the table."""
        for number, item in enumerate(self.inputs):
            if "bad" not in self.surveys[number]:
                yield item, self.slice(number)
