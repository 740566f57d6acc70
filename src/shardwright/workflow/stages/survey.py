"""Reads inputs that store no types, to learn what they hold."""

from shardwright.core.context import Context
from shardwright.storage.inputs.input import Input
from shardwright.storage.stage_files import SURVEYS
from shardwright.workflow.convert.input_schemas import cache_input_schema
from shardwright.workflow.convert.streamed_source import open_source
from shardwright.workflow.job import Job


def run(job: Job) -> None:
    dataset = job.build.dataset
    source = open_source(dataset.source, Context(dataset.seed, job.threads), job.build.scratch)
    for task in job.tasks(SURVEYS):
        cache_input_schema(
            job.build.cache, task.entry, Input.from_json(task.details), source, dataset
        )
