"""Plans the shards, holds back those past a multiple of `factor`, and schedules the merges."""

from shardwright.index.factor import shards_kept
from shardwright.storage.build import Build, Task
from shardwright.storage.result.guards import check_not_shrinking, samples_read
from shardwright.storage.result.last_build import read_last_build
from shardwright.storage.stage_files import KEPT, MERGES, PARTS, KeptShards
from shardwright.workflow.job import Job
from shardwright.workflow.plan_shards import plan_shards

LEAST_MERGE_BYTES = 50 * 10**6


def run(job: Job) -> None:
    build = job.build
    kept, held = {}, []
    for name, split in plan_shards(build, job.threads).items():
        shards, rest = split["shards"], split["rest"]
        samples = sum(shard["samples"] for shard in shards)
        count = shards_kept(name, len(shards) - bool(rest), rest, samples, build.dataset.output)
        kept[name] = shards[:count]
        held += shards[count:]

    published = [shard for shards in kept.values() for shard in shards]
    written = sum(shard["source_samples"] for shard in published)
    if not (build.config.allow_shrink or _only_follows(build)):
        read = sum(part["meta"].get("read", 0) for part in build.load(PARTS))
        check_not_shrinking(read, samples_read(build.result, build.cache.root), str(build.result))
    build.save(KEPT, KeptShards(splits=kept, held=held, written=written))
    merges = [Task(s["entry"], s["bytes"], s["recipe"]) for s in published if "entry" in s]
    build.schedule(MERGES, merges, least_bytes=LEAST_MERGE_BYTES)


def _only_follows(build: Build) -> bool:
    """Whether its own settings are as they were, and it reads datasets that passed the guard."""
    unchanged = read_last_build(build.cache.root).get("config") == build.context["settings"]
    return unchanged and bool(build.dataset.source.upstream)
