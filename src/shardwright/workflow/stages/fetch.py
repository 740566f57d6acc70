"""Downloads remote files into the cache."""

from shardwright.storage.inputs.input import File
from shardwright.storage.inputs.remote import download
from shardwright.storage.stage_files import DOWNLOADS
from shardwright.workflow.job import Job


def run(job: Job) -> None:
    for task in job.tasks(DOWNLOADS):
        with job.build.cache.create(task.entry) as draft:
            download(File(*task.details), draft.folder)
