"""Builds shards from their recipes, by copying samples that are already encoded."""

from shardwright.base.files import sha256_file
from shardwright.cache.data_file import file_facts
from shardwright.engine.parts import all_chunks, load_parts
from shardwright.engine.pipeline import Schemas, open_output
from shardwright.jobs.contracts import MERGES, SCHEMAS
from shardwright.jobs.job import Job
from shardwright.plan.recipes import read_recipe


def run(job: Job) -> None:
    build = job.build
    output = open_output(build.dataset, Schemas.from_json(build.load(SCHEMAS)).final)
    chunks = all_chunks(load_parts(build))
    for task in job.tasks(MERGES):
        recipe = read_recipe(build.scratch, *task.details)
        samples = int(recipe["count"].sum())
        with build.cache.create(task.entry) as draft:
            path = draft.folder / f"shard{output.suffix}"
            merged = output.merge(recipe, chunks, path)
            draft.meta["shard"] = file_facts(path, samples, merged.sha256)
            if vectors := merged.vectors:
                draft.meta["vectors"] = file_facts(vectors, samples, sha256_file(vectors))
