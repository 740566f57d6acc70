"""Fetches the models and tokenizers that a dataset uses."""

from shardwright.config.base import ModelRef
from shardwright.steps.embed.trial import try_model
from shardwright.storage.stage_files import MODELS
from shardwright.workflow.convert.models import make_model
from shardwright.workflow.job import Job


def run(job: Job) -> None:
    for task in job.tasks(MODELS):
        make_model(job.build.cache, ModelRef(*task.details), try_model)
