"""Holds back the shards past a multiple of `factor`, and schedules the merges of the others."""

from shardwright.index.factor import shards_kept
from shardwright.storage.build import Build, Task
from shardwright.storage.result.guards import check_not_shrinking, samples_read
from shardwright.storage.result.last_build import read_last_build
from shardwright.storage.stage_files import KEPT, MERGES, PARTS, PLAN, Kept
from shardwright.workflow.job import Job


def run(job: Job) -> None:
    build = job.build
    kept, held = {}, []
    for name, split in build.load(PLAN).items():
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
    build.save(KEPT, Kept(splits=kept, held=held, written=written))
    merges = [Task(s["entry"], s["bytes"], s["recipe"]) for s in published if "entry" in s]
    build.schedule(MERGES, merges)


def _only_follows(build: Build) -> bool:
    """Whether its own settings are as they were, and it reads datasets that passed the guard."""
    unchanged = read_last_build(build.cache.root).get("config") == build.orders["shaping"]
    return unchanged and bool(build.dataset.source.upstream)
