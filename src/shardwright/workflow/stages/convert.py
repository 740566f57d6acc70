"""Streams inputs through the steps into their parts."""

import gc
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import cast

import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.output import Origin, open_output
from shardwright.core.parts.part import PartMeta
from shardwright.core.parts.writer import PartWriter, read_arrow
from shardwright.storage.build import Build
from shardwright.storage.cache.entries import Draft, Meta
from shardwright.storage.inputs.bad_files import reading
from shardwright.storage.inputs.input import Input
from shardwright.storage.stage_files import CONVERSIONS, SCHEMAS
from shardwright.util.errors import BuildError
from shardwright.util.files import input_stamp
from shardwright.workflow.convert.early_shards import EarlyShards, writes_early
from shardwright.workflow.convert.input_schemas import cache_input_schema
from shardwright.workflow.convert.pipeline import Read, open_pipeline
from shardwright.workflow.gpus import gpu_for_steps
from shardwright.workflow.job import Job, log
from shardwright.workflow.schemas import Schemas

SMALL_INPUT = 1 << 20
"""Of a smaller one, a second batch is asked for at once, to see whether there is any."""


def run(job: Job) -> None:
    with gpu_for_steps(job):
        converter = Converter(job)
        try:
            for task in job.tasks(CONVERSIONS):
                details, schema_entry = task.details
                item = Input.from_json(details)
                if schema_entry:
                    converter.convert_and_infer(item, task.entry, schema_entry)
                else:
                    converter.convert(item, task.entry)
        finally:
            converter.early_shards.discard()


class Converter:
    def __init__(self, job: Job) -> None:
        self._build, self._dataset = job.build, job.build.dataset
        self._schemas = Schemas.from_json(job.build.load(SCHEMAS))
        self._pipeline = open_pipeline(self._dataset, job.build.cache, job.threads)
        self._output = open_output(self._dataset, self._schemas.final)
        tasks = job.build.tasks(CONVERSIONS, job.number) if writes_early(job.build) else []
        missing = (task for task in tasks if job.build.cache.lookup(task.entry) is None)
        items = (Input.from_json(task.details[0]) for task in missing)
        self.early_shards = EarlyShards(job.build, self._output, items)

    def convert(self, item: Input, entry: str) -> None:
        """Make the input's part."""
        with self._build.cache.create(entry) as draft, reading(item, self._dataset, draft):
            self._write(item, entry, draft, self._pipeline.source.read)
        self.early_shards.end_part(item, entry, cast(PartMeta, draft.meta))

    def convert_and_infer(self, item: Input, entry: str, schema_entry: str) -> None:
        """Cache the input's true schema, and make its part if it fits the guessed one.

        If it does not, or fails for another cause, the second round of `scan` takes it up.
        """
        cache, source = self._build.cache, self._pipeline.source
        found: Meta = {}

        def read(item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
            found["types"] = yield from source.read_and_infer(item, schema, ledger)

        try:
            with cache.create(entry) as draft, item.unchanged():
                self._write(item, entry, draft, read)
        except Exception as error:  # each reader and step has its own for a type that is wrong
            log.info("%s does not fit the guessed types: %r", item.name, error)
            cache_input_schema(cache, schema_entry, item, source, self._dataset)
        else:
            with cache.create(schema_entry) as draft:
                draft.meta["types"] = found["types"]

    def _write(self, item: Input, entry: str, draft: Draft, read: Read) -> None:
        rows = self._slice(entry)
        ledger, places = Ledger(item.name), self._pipeline.source.byte_ranges
        places.clear()
        criteria = partial(self._pipeline.criteria, item, rows)
        batches = self._pipeline.run(item, rows, self._schemas, ledger, read)
        head = list(islice(batches, 2)) if item.size < SMALL_INPUT else []
        alone = item.split in self._build.context["lone_splits"]
        origin = partial(Origin, item.size, alone, len(head) == 1, places)
        writer = PartWriter(draft, self._output, ledger, origin, criteria)
        for batch in chain(head, batches):
            encoded = self._output.encode(batch, ledger)
            writer.write(encoded)
            self.early_shards.write(item, encoded)
            del encoded  # or the collection would visit an object for each of its files
            gc.collect(1)  # jobs collect rarely, and a user's step may leave large cycles
        writer.finish()
        _check_sidecars(self._build)

    def _slice(self, entry: str) -> pa.RecordBatch | None:
        """The rows that `scan` found for a part in tables and by `load`, if any."""
        if not (self._dataset.source.tables or self._dataset.source.templates):
            return None
        file = self._build.slice_file(entry)
        return _one_batch(read_arrow(file)) if file.exists() else None


def _check_sidecars(build: Build) -> None:
    """Fail if a sidecar file has changed since the build began.

    The part is named by what these files held at the start, so it must be made from that.
    """
    for path, was in build.context["sidecars"].items():
        if input_stamp(path) != was:
            raise BuildError(f"{path} changed during the build. Run the same command again.")


def _one_batch(table: pa.Table) -> pa.RecordBatch:
    arrays = [column.combine_chunks() for column in table.columns]
    return pa.RecordBatch.from_arrays(arrays, schema=table.schema)
