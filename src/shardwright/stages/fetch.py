"""Downloads remote files into the cache."""

from shardwright.inputs import File
from shardwright.inputs.remote import download
from shardwright.jobs.contracts import DOWNLOADS
from shardwright.jobs.job import Job


def run(job: Job) -> None:
    for task in job.tasks(DOWNLOADS):
        with job.build.cache.create(task.entry) as draft:
            download(File(*task.details), draft.folder)
