"""Fetches the models and tokenizers that a dataset uses."""

from shardwright.config.base import ModelRef
from shardwright.embed.trial import try_model
from shardwright.engine.fetching import make_model
from shardwright.jobs.contracts import MODELS
from shardwright.jobs.job import Job


def run(job: Job) -> None:
    for task in job.tasks(MODELS):
        make_model(job.build.cache, ModelRef(*task.details), try_model)
