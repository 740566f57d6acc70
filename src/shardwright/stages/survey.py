"""Reads inputs that store no types, to learn what they hold."""

from shardwright.engine.surveys import make_survey
from shardwright.inputs import Input
from shardwright.jobs.contracts import SURVEYS
from shardwright.jobs.job import Job
from shardwright.records.context import Context


def run(job: Job) -> None:
    dataset = job.build.dataset
    source = dataset.source.implementation()(dataset.source, Context(dataset.seed, job.threads))
    for task in job.tasks(SURVEYS):
        make_survey(job.build.cache, task.entry, Input.from_json(task.details), source, dataset)
