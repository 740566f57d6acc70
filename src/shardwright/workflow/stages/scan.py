"""Names each input's part by all that shapes it, and schedules the parts that are missing."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from shardwright.config.base import Component
from shardwright.core.parts.writer import write_arrow
from shardwright.core.samples.columns import class_names, describe
from shardwright.index.criteria import open_test_sets
from shardwright.index.join.slices import slice_digest
from shardwright.steps.embed.trial import check_fit
from shardwright.storage.build import Build, Task
from shardwright.storage.cache.entries import entry_name
from shardwright.storage.cache.forecast import note_entries
from shardwright.storage.cache.models import model_entry, model_revision
from shardwright.storage.cache.step_code import Loaded
from shardwright.storage.inputs.cached import download_entry, remote_files
from shardwright.storage.result import manifest
from shardwright.storage.result.last_build import read_last_build
from shardwright.storage.stage_files import CONVERSIONS, SCAN, SCHEMAS, Scan
from shardwright.util.files import content_of, digest, read_json_object
from shardwright.workflow.convert.pipeline import Schemas
from shardwright.workflow.convert.prepare import Prepared
from shardwright.workflow.convert.renumbering import renumbering_warnings
from shardwright.workflow.gpus import card_for_steps
from shardwright.workflow.job import Job


def run(job: Job) -> None:
    build, dataset = job.build, job.build.dataset
    generation = _generation(build)
    with card_for_steps(job):
        prepared = Prepared(dataset, build.listing, build.cache, job.threads)
    open_test_sets(build, prepared.schemas.final)  # one that does not suit converts nothing
    types = {field.name: describe(field) for field in prepared.schemas.stream[0]}
    _tell_of_new_types(job, types)
    _tell_of_renumbered_classes(job, prepared.schemas)
    conversion, embedding = (
        _conversion(build, prepared.schemas, generation),
        _embedding(build, prepared.schemas),
    )

    parts, converts = [], []
    for number, item in enumerate(prepared.inputs):
        if "bad" in prepared.surveys[number]:  # the survey stands in for the part
            parts.append(prepared.entries[number])
            continue
        rows = prepared.slice(number)
        table = None if rows is None else slice_digest(rows)
        prefix = dataset.key_prefix(item.split)
        part = entry_name("parts", item.name, item.identity, conversion, table, prefix)
        if build.cache.lookup(part) is None:
            if rows is not None:
                write_arrow(build.slice_file(part), pa.table(rows))
            converts.append(Task(part, item.size, item.to_json()))
        parts.append(part)

    build.save(SCHEMAS, prepared.schemas.to_json())
    build.save(
        SCAN,
        Scan(
            parts=parts,
            embedding=embedding,
            encoding=digest(conversion, embedding),
            types=types,
            warnings=prepared.warnings,
            other_entries=[
                *prepared.entries,
                *prepared.other_entries,
                *map(model_entry, dataset.models()),
                *map(download_entry, remote_files(build.listing)),
            ],
        ),
    )
    noted = {item.identity: part for item, part in zip(prepared.inputs, parts, strict=True)}
    note_entries(build.cache, "convert", build.orders["settings_of"]["convert"], noted)
    build.schedule(CONVERSIONS, converts, jobs=build.orders["step_gpus"] or None)


def _generation(build: Build) -> str | None:
    """Stands for all that the user's steps load."""
    steps = [step.shaping() for step in build.dataset.converters if step.runs_user_code]
    generation = Loaded(build.cache.root).choose_generation(steps)
    return generation if steps else None


def _conversion(build: Build, schemas: Schemas, generation: str | None) -> str:
    """All that shapes a part besides its input. What only the planner uses is left out."""
    dataset, folders = build.dataset, build.listing.folders()
    described: list[Any] = [
        [
            type(component).__name__,
            component.code_version,
            component.shaping(*component.outside_parts),
            dataset.seed if component.seeded else None,
            component.library_versions(),
            [model_revision(build.cache, model) for model in component.models()],
            _contents(component, folders),
        ]
        for component in dataset.converters
    ]
    return digest(described, schemas.to_json(), dataset.part_criteria or None, generation)


def _contents(component: Component, folders: Iterable[str]) -> list[tuple[str, str | None]]:
    paths = component.companions(folders)
    return list(dict.fromkeys((component.companion_name(path), content_of(path)) for path in paths))


def _embedding(build: Build, schemas: Schemas) -> str | None:
    embed = build.dataset.embed
    if embed is None:
        return None
    (model,) = embed.models()
    check_fit(embed, schemas.final.names, build.cache.meta(model_entry(model))["lacks"])
    revision = model_revision(build.cache, model)
    return digest(
        embed.version, embed.shaping(), revision, embed.library_versions(), schemas.final.names
    )


def _tell_of_new_types(job: Job, types: dict[str, str]) -> None:
    """This depends on the last build, so it has no place in the manifest."""
    last = read_last_build(job.build.cache.root)
    if last.get("config") != job.build.orders["shaping"]:
        return
    before = last["types"]
    for name in sorted(types.keys() | before.keys()):
        if types.get(name) != before.get(name):
            job.tell(
                f"warning: the column '{name}' was {before.get(name, 'absent')} and is now "
                f"{types.get(name, 'absent')}, so every input is converted again."
            )


def _tell_of_renumbered_classes(job: Job, schemas: Schemas) -> None:
    last = read_json_object(job.build.result / manifest.FILE) or {}
    now = {field.name: class_names(field) or [] for field in schemas.final}
    for warning in renumbering_warnings(job.build.dataset, schemas, last.get("classes", {}), now):
        job.tell(f"warning: {warning}")
