"""Adds the result to the dataset's published versions."""

from shardwright.storage.result.last_build import read_last_build
from shardwright.storage.versions.history import History
from shardwright.storage.versions.pruning import prune
from shardwright.storage.versions.publishing import Publisher
from shardwright.util.words import size_text
from shardwright.workflow.job import Job


def run(job: Job) -> None:
    build = job.build
    if (settings := build.dataset.publish) is None:
        return
    history = History(settings.place_of(build.name))
    publisher = Publisher(build.result, history, job.tell)
    # A dataset shrinks with those that it reads, and `drop_to_factor` has judged that step.
    replaced = read_last_build(build.cache.root).get("replaced")
    judged = build.dataset.source.upstream and replaced == publisher.follows
    if not (build.config.allow_shrink or judged):
        publisher.check_not_shrinking()
    publisher.publish()
    traffic = publisher.traffic
    if traffic.sent or traffic.reused:
        new, old = size_text(traffic.sent), size_text(traffic.reused)
        job.tell(f"published {publisher.version}: {new} new, {old} from earlier versions")
    if removed := prune(history, settings.keep, build.result):
        job.tell(f"removed {', '.join(removed)}, to keep {settings.keep}")
