"""Plans the shards, holds back those past a multiple of `factor`, and schedules the merges."""

from shardwright.core.database import Database
from shardwright.storage.build import Build, Task
from shardwright.storage.result.guards import check_not_shrinking, samples_read
from shardwright.storage.result.last_build import read_last_build
from shardwright.storage.stage_files import MERGES, PLAN
from shardwright.workflow.convert.early_shards import writes_early
from shardwright.workflow.job import Job
from shardwright.workflow.plan_shards import plan_shards

LEAST_MERGE_BYTES = 50 * 10**6


def run(job: Job) -> None:
    build = job.build
    plan = plan_shards(build, Database(build.scratch, job.threads, job.memory_mb))
    if not (build.config.allow_shrink or _only_follows(build)):
        before = samples_read(build.result, build.cache.root)
        check_not_shrinking(plan["read"], before, str(build.result))
    build.save(PLAN, plan)
    published = [shard for shards in plan["splits"].values() for shard in shards]
    merges = [Task(s["entry"], s["bytes"], s["recipe"]) for s in published if "entry" in s]
    if writes_early(build):
        # Shards of a wrong guess would take the room that the merges need. Those of the last
        # build that are no longer wanted go with them.
        build.cache.sweep({task.entry for task in merges}, ["shards"])
    # A merge takes as long as its bytes say, so fixed shares come out even however few there are.
    jobs = None if build.config.inputs_per_job else build.context["jobs"]
    build.schedule(MERGES, merges, jobs, LEAST_MERGE_BYTES)


def _only_follows(build: Build) -> bool:
    """Whether its own settings are as they were, and it reads datasets that passed the guard."""
    unchanged = read_last_build(build.cache.root).get("config") == build.context["settings"]
    return unchanged and bool(build.dataset.source.upstream)
