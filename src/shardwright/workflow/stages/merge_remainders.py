"""Builds shards from their recipes, by copying samples that are already encoded."""

import numpy as np

from shardwright.core.parts.damage import Inspector
from shardwright.core.parts.part import ShardMeta, all_chunks, load_parts
from shardwright.core.recipes import read_recipe
from shardwright.storage.stage_files import MERGES
from shardwright.workflow.job import Job
from shardwright.workflow.schemas import output_of


def run(job: Job) -> None:
    build = job.build
    output = output_of(build)
    chunks = all_chunks(load_parts(build))
    inspector = Inspector(build, chunks)
    for task in job.tasks(MERGES):
        recipe = read_recipe(build.scratch, *task.details)
        sources = [chunks[number] for number in np.unique(recipe["chunk"])]
        inspector.check(map(output.checked_before_merge, sources))
        with build.cache.create(task.entry) as draft:
            try:
                facts = output.merge(recipe, chunks, draft.folder / f"shard{output.suffix}")
            except Exception:  # if a damaged chunk is the cause, set it aside and say so
                inspector.check(sources)
                raise
            draft.meta.update(ShardMeta(data=facts, samples=int(recipe["count"].sum())))
