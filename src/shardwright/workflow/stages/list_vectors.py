"""Schedules the embedding of the parts whose values have no vectors yet."""

from shardwright.storage.build import Task
from shardwright.storage.cache.forecast import note_entries
from shardwright.storage.inputs.cached import vectors_entry
from shardwright.storage.stage_files import EMBEDDINGS, SCAN
from shardwright.workflow.job import Job


def run(job: Job) -> None:
    build, scan = job.build, job.build.load(SCAN)
    tasks, entries = [], {}
    for item, part in zip(build.listing.inputs, scan["parts"], strict=True):
        vectors = vectors_entry(build.cache.meta(part), scan["embedding"])
        entries[item.identity] = vectors or part
        if vectors:
            tasks.append(Task(vectors, item.size, part, item.name))
    note_entries(build.cache, "embed", build.context["settings_of"]["embed"], entries)
    build.schedule(EMBEDDINGS, tasks, jobs=build.context["embed_jobs"])
