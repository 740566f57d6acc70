"""Swaps the finished dataset in, frees what nothing refers to, and records the build."""

from shardwright.storage.cache.step_code import Loaded
from shardwright.storage.result.guards import check_ours, foreign_files
from shardwright.storage.result.last_build import LastBuild, identities, write_last_build
from shardwright.storage.result.manifest import find_manifest, version_of
from shardwright.storage.result.swap import finalise, set_aside, staging_folder, swap_in, tidy
from shardwright.storage.stage_files import KEPT, PARTS, SCAN, STAGED
from shardwright.util.files import remove
from shardwright.workflow.job import Job


def run(job: Job) -> None:
    build = job.build
    scan, kept = build.load(SCAN), build.load(KEPT)
    libraries = [name for part in build.dataset.components for name in part.libraries]
    old = find_manifest(build.result)
    record = LastBuild(
        fingerprint=build.orders["fingerprint"],
        config=build.orders["shaping"],
        types=scan["types"],
        read=sum(part["meta"].get("read", 0) for part in build.load(PARTS)),
        replaced=version_of(old) if old and "sha256" in old else None,
        inputs=identities(build.listing),
        tables=[table.identity for table in build.listing.tables],
        watched=Loaded(build.cache.root).close(libraries, build.orders["libraries"]),
    )
    # A retry of this job must not swap the old dataset back in.
    if not (build.result.exists() and build.result.stat().st_ino == build.load(STAGED)):
        _swap(job)
    tidy(build.result)

    in_use = {*scan["parts"], *(part["vector_entry"] or "" for part in build.load(PARTS))}
    in_use |= {shard.get("entry", "") for shards in kept["splits"].values() for shard in shards}
    build.cache.sweep(in_use | set(scan["other_entries"]))
    remove(build.scratch)
    write_last_build(build.cache.root, build.result, record)


def _swap(job: Job) -> None:
    result, cache, build_id = job.build.result, job.build.cache.root, job.build.id
    staged = staging_folder(result, build_id)
    finalise(staged, result)
    check_ours(result, cache)
    if foreign := foreign_files(result, cache, staged):
        aside = set_aside(result, foreign, build_id)
        job.tell(
            f"warning: files that are not the dataset's, like {foreign[0]}, are now in {aside}"
        )
    swap_in(staged, result)
