"""Names each input's part by all that shapes it, and schedules the parts that are missing.

That needs the dataset's schema, which for some formats is known only once all is read. So a first
round guesses it, and `convert` finds the true types on its way. A second round then names the
parts by those: if the guess was right, they are all there.
"""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from shardwright.config.base import Component
from shardwright.config.dataset import Dataset
from shardwright.core.database import Database
from shardwright.core.parts.writer import write_arrow
from shardwright.core.samples.columns import class_names, describe
from shardwright.index.criteria import versions
from shardwright.index.planner import selections
from shardwright.steps.embed.trial import check_fit
from shardwright.storage.build import Build, Task
from shardwright.storage.cache.entries import entry_name
from shardwright.storage.cache.forecast import note_entries
from shardwright.storage.cache.models import model_entry, model_revision
from shardwright.storage.cache.step_code import StepCode
from shardwright.storage.inputs.cached import download_entry, files_to_download, schema_entries
from shardwright.storage.inputs.input import Input, InputJson
from shardwright.storage.result import manifest
from shardwright.storage.result.last_build import read_last_build
from shardwright.storage.stage_files import CONVERSIONS, SCAN, SCHEMAS, SURVEYS, Scan
from shardwright.util.errors import BuildError
from shardwright.util.files import content_of, digest, read_json_object
from shardwright.workflow.convert.early_shards import leaf_of, writes_early
from shardwright.workflow.convert.prepare import Prepared
from shardwright.workflow.convert.renumbering import renumbering_warnings
from shardwright.workflow.gpus import gpu_for_steps
from shardwright.workflow.job import Job, log
from shardwright.workflow.schemas import Schemas

QUICK_BYTES = 16 * 10**6
"""Reading so much for its types takes less time than a second round."""


def run(job: Job) -> None:
    with gpu_for_steps(job):
        unread = [] if job.number else _unread_inputs(job.build)
        if sum(task.bytes for task in unread) <= QUICK_BYTES:
            _scan(job, guess=False)
            return
        job.build.scan_again.touch()
        if not _scan_on_a_guess(job):
            job.build.schedule(SURVEYS, unread)


def _unread_inputs(build: Build) -> list[Task[InputJson]]:
    """The inputs whose types are unknown until they are read whole, or over the network."""
    source = build.dataset.source
    inputs = build.listing.inputs if source.infers_by_reading or source.streams else []
    return [
        Task(entry, item.size, item.to_json())
        for entry, item in zip(schema_entries(build.dataset, inputs), inputs, strict=True)
        if build.cache.lookup(entry) is None
    ]


def _scan_on_a_guess(job: Job) -> bool:
    dataset = job.build.dataset
    # A wrong guess converts twice, and the user's own code may be a paid service.
    source = dataset.source
    if not source.guesses_types or source.templates or source.tables or dataset.runs_user_code:
        return False
    try:
        _scan(job, guess=True)
    except (BuildError, OSError) as error:  # a bad file, or a column that only later rows have
        log.info("The heads of the inputs give no schema that fits the config: %s", error)
        return False
    return True


def _scan(job: Job, guess: bool) -> None:
    build, dataset = job.build, job.build.dataset
    generation = _generation(build)
    database = Database(build.scratch, job.threads, job.memory_mb)
    prepared = Prepared(dataset, build.listing, build.cache, database, guess)
    for selection in selections(build):
        selection.check(prepared.schemas.final)
    types = {field.name: describe(field) for field in prepared.schemas.stream[0]}
    if not guess:
        _tell_of_new_types(job, types)
        _tell_of_renumbered_classes(job, prepared.schemas)
    conversion, embedding = (
        _conversion(build, prepared, generation),
        _embedding(build, prepared.schemas),
    )

    parts, converts, known = [], [], prepared.known
    for number, item in enumerate(prepared.inputs):
        if known.is_skipped(number):  # its schema's entry stands in for the part
            parts.append(known.entries[number])
            continue
        rows = prepared.slice(number)
        table = None if rows is None else _digest_of(rows)
        prefix = dataset.key_prefix(item.split)
        part = entry_name("parts", item.name, item.identity, conversion, table, prefix)
        # A guess is no reason to convert an input whose types are known: it may be wrong.
        if (not guess or number in known.unknown) and build.cache.lookup(part) is None:
            if rows is not None:
                write_arrow(build.slice_file(part), pa.table(rows))
            to_infer = known.entries[number] if number in known.unknown else None
            converts.append(Task(part, item.size, (item.to_json(), to_infer)))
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
                *map(model_entry, dataset.models()),
                *map(download_entry, files_to_download(dataset, build.listing)),
            ],
        ),
    )
    noted = {item.identity: part for item, part in zip(prepared.inputs, parts, strict=True)}
    note_entries(build.cache, "convert", build.context["settings_of"]["convert"], noted)
    jobs, least = build.context["step_gpus"] or None, _least_job_bytes(dataset)
    ranks = None
    if writes_early(build):
        leaves = {task.entry: leaf_of(Input.from_json(task.details[0])) for task in converts}
        converts.sort(key=lambda task: leaves[task.entry])
        ranks = {entry: rank for entry, (_, rank) in leaves.items()}
    build.schedule(CONVERSIONS, converts, jobs, least, again=job.number > 0, ranks=ranks)


def _least_job_bytes(dataset: Dataset) -> float:
    """How much input takes about as long to convert as a job takes to start."""
    if dataset.runs_user_code:
        return 0
    return 10**6 * min(component.mb_per_second for component in dataset.converters)


def _digest_of(rows: pa.RecordBatch) -> str:
    from shardwright.index.join.slices import slice_digest  # slow to import, and seldom needed

    return slice_digest(rows)


def _generation(build: Build) -> str | None:
    """Name the present state of all that the user's steps load, if there are such steps."""
    steps = [step.cache_key_fields() for step in build.dataset.converters if step.runs_user_code]
    generation = StepCode(build.cache.root).choose_generation(steps)
    return generation if steps else None


def _conversion(build: Build, prepared: Prepared, generation: str | None) -> str:
    """Digest all that shapes a part besides its input. What only the planner uses is left out."""
    dataset, folders, schemas = build.dataset, build.listing.folders(), prepared.schemas
    criteria = dataset.part_criteria
    described: list[Any] = [
        [
            type(component).__name__,
            component.code_version,
            component.cache_key_fields(*component.outside_parts),
            dataset.seed if component.seeded else None,
            component.library_versions(),
            [model_revision(build.cache, model) for model in component.models()],
            _contents(component, folders),
        ]
        for component in [*dataset.converters, *prepared.pipeline.cuts.used]
    ]
    if dataset.source.streams:  # other parts may refer to a download
        described.append("streamed")
    return digest(
        described, schemas.to_json(), criteria, versions(criteria), dataset.hashes_rows, generation
    )


def _contents(component: Component, folders: Iterable[str]) -> list[tuple[str, str | None]]:
    paths = component.sidecars(folders)
    return list(dict.fromkeys((component.sidecar_name(path), content_of(path)) for path in paths))


def _embedding(build: Build, schemas: Schemas) -> str | None:
    embed = build.dataset.embed
    if embed is None:
        return None
    (model,) = embed.models()
    check_fit(embed, schemas.final.names, build.cache.meta(model_entry(model))["lacks"])
    revision = model_revision(build.cache, model)
    return digest(
        embed.version,
        embed.cache_key_fields(),
        revision,
        embed.library_versions(),
        schemas.final.names,
    )


def _tell_of_new_types(job: Job, types: dict[str, str]) -> None:
    """Warn of columns whose types changed with the inputs.

    This depends on the last build, so it has no place in the manifest.
    """
    last = read_last_build(job.build.cache.root)
    if last.get("config") != job.build.context["settings"]:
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
