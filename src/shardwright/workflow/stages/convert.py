"""Streams inputs through the steps into their parts."""

import gc

import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.output import open_output
from shardwright.core.parts.writer import PartWriter, read_arrow
from shardwright.storage.build import Build
from shardwright.storage.inputs.bad_files import reading
from shardwright.storage.inputs.input import Input
from shardwright.storage.stage_files import CONVERSIONS, SCHEMAS
from shardwright.util.errors import BuildError
from shardwright.util.files import input_stamp
from shardwright.workflow.convert.pipeline import Schemas
from shardwright.workflow.convert.prepare import open_pipeline
from shardwright.workflow.gpus import card_for_steps
from shardwright.workflow.job import Job


def run(job: Job) -> None:
    with card_for_steps(job):
        _convert(job)


def _convert(job: Job) -> None:
    build, dataset = job.build, job.build.dataset
    schemas = Schemas.from_json(build.load(SCHEMAS))
    pipeline = open_pipeline(dataset, build.cache, job.threads)
    output = open_output(dataset, schemas.final)
    for task in job.tasks(CONVERSIONS):
        item = Input.from_json(task.details)
        sliced = build.slice_file(task.entry)
        rows = _one_batch(read_arrow(sliced)) if sliced.exists() else None
        ledger = Ledger(item.name)
        pipeline.source.places.clear()
        with build.cache.create(task.entry) as draft, reading(item, dataset, draft):
            writer = PartWriter(draft, output, ledger, item.size, pipeline.source.places)
            for batch in pipeline.run(item, rows, schemas, ledger):
                writer.write(batch)
                gc.collect(1)  # jobs collect rarely, and a user's step may leave large cycles
            writer.finish()
            _check_companions(build)


def _check_companions(build: Build) -> None:
    """The part is named by what these files held at the start, so it must be made from that."""
    for path, was in build.orders["companions"].items():
        if input_stamp(path) != was:
            raise BuildError(f"{path} changed during the build. Run the same command again.")


def _one_batch(table: pa.Table) -> pa.RecordBatch:
    arrays = [column.combine_chunks() for column in table.columns]
    return pa.RecordBatch.from_arrays(arrays, schema=table.schema)
