"""Swaps the finished dataset in, frees what nothing refers to, and records the build.

The driver does this, and no job: it holds the lock, and on a network file system it is the one
process that must see the new folder at once.
"""

from shardwright.storage.build import Build
from shardwright.storage.cache.step_code import StepCode
from shardwright.storage.result.guards import check_ours, foreign_files
from shardwright.storage.result.last_build import LastBuild, identities, write_last_build
from shardwright.storage.result.manifest import find_manifest, version_of
from shardwright.storage.result.swap import set_aside, staging_folder, swap_in, tidy
from shardwright.storage.stage_files import PARTS, PLAN, SCAN
from shardwright.util.files import remove
from shardwright.util.locations import say
from shardwright.util.words import one_line


def install(build: Build) -> None:
    scan, kept = build.load(SCAN), build.load(PLAN)
    libraries = [name for part in build.dataset.components for name in part.libraries]
    if build.dataset.source.templates and {"offset", "duration"} <= scan["types"].keys():
        libraries += ["av", "soxr"]  # they cut the loaded recordings
    old = find_manifest(build.result)
    record = LastBuild(
        fingerprint=build.context["fingerprint"],
        made_from=build.context["made_from"],
        config=build.context["settings"],
        types=scan["types"],
        read=kept["read"],
        replaced=version_of(old) if old and "sha256" in old else None,
        inputs=identities(build.listing),
        tables=[table.identity for table in build.listing.tables],
        watched=StepCode(build.cache.root).close(libraries, build.context["libraries"]),
    )
    _swap(build)
    tidy(build.result)

    in_use = {*scan["parts"], *scan["other_entries"]}
    if scan["embedding"]:
        in_use |= {part["vector_entry"] or "" for part in build.load(PARTS)}
    in_use |= {shard.get("entry", "") for shards in kept["splits"].values() for shard in shards}
    build.cache.sweep(in_use)
    remove(build.scratch)
    write_last_build(build.cache.root, build.result, record)


def _swap(build: Build) -> None:
    result, cache, build_id = build.result, build.cache.root, build.id
    staged = staging_folder(result, build_id)
    check_ours(result, cache)
    if foreign := foreign_files(result, cache, staged):
        aside = set_aside(result, foreign, build_id)
        warning = (
            f"warning: files that are not the dataset's, like {foreign[0]}, are now in {aside}"
        )
        say(f"{build.name}: {one_line(warning)}")
    swap_in(staged, result)
