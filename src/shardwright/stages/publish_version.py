"""Adds the result to the dataset's published versions."""

from shardwright.base.words import size_text
from shardwright.jobs.job import Job
from shardwright.versions.history import History
from shardwright.versions.publishing import prune, publish


def run(job: Job) -> None:
    if (settings := job.build.dataset.publish) is None:
        return
    history = History(settings.place_of(job.build.name))
    traffic = publish(job.build.result, history, job.tell)
    if traffic.sent or traffic.reused:
        new, old = size_text(traffic.sent), size_text(traffic.reused)
        job.tell(f"published {history.latest()}: {new} new, {old} from earlier versions")
    if removed := prune(history, settings.keep):
        job.tell(f"removed {', '.join(removed)}, to keep {settings.keep}")
