"""Puts the next dataset together beside the last: shards, index files, accounts and report."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import cast

import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.config.base import portable_model_name
from shardwright.core.database import Database
from shardwright.core.parts.damage import Inspector
from shardwright.core.parts.part import Part, ShardMeta, all_chunks, load_parts
from shardwright.core.samples.columns import class_names, describe, schema_to_text, user_fields
from shardwright.core.samples.nested import noted
from shardwright.index.columns import OwnColumns
from shardwright.index.dropped import Tally, dropped_schema, public, read_drops, shortened
from shardwright.index.keys import write_keys
from shardwright.report.page import write_reports
from shardwright.report.sample_reader import SampleReader
from shardwright.storage.build import Build
from shardwright.storage.cache.data_file import DataFile
from shardwright.storage.cache.models import model_revision
from shardwright.storage.inputs.input import Input
from shardwright.storage.result.manifest import (
    FORMAT_VERSION,
    InputEntry,
    Manifest,
    all_entries,
    seal,
    write_manifest,
)
from shardwright.storage.result.private import FULL_REASONS, remove_private, save_details
from shardwright.storage.result.swap import finalise, staging_folder
from shardwright.storage.stage_files import PLAN, SCAN, PlannedShard
from shardwright.util.files import remove
from shardwright.workflow.convert.warnings import fault_of, part_warnings
from shardwright.workflow.job import Job
from shardwright.workflow.provenance import provenance
from shardwright.workflow.schemas import output_of

ROW_GROUP = 250_000
"""More than a batch of drops has."""


def run(job: Job) -> None:
    build, dataset = job.build, job.build.dataset
    output = output_of(build)
    parts, scan, plan = load_parts(build), build.load(SCAN), build.load(PLAN)
    chunks = all_chunks(parts)
    folder = staging_folder(build.result, build.id)
    remove(folder)
    folder.mkdir(parents=True)

    shards = {
        name: [_shard(build, planned, chunks) for planned in split]
        for name, split in plan["splits"].items()
    }
    inspector, linked = Inspector(build, chunks), [*chain.from_iterable(shards.values())]
    inspector.check_linked(linked)
    splits = output.assemble(folder, build.name, shards)
    paired = [
        list(zip(split["shards"], plan["splits"][name], strict=True))
        for name, split in splits.items()
    ]
    for entry, shard in chain.from_iterable(paired):
        if "group" in shard:
            entry["group"] = shard["group"]
    database = Database(build.scratch, job.threads, job.memory_mb)
    write_keys(folder, parts, OwnColumns(build, parts, output), paired, database)
    remove_private(build.cache.root)
    tally = _write_dropped(build, folder / "dropped.parquet")
    counts = {"read": plan["read"], "written": plan["written"], **tally.counts()}
    if sum(counts.values()) != 2 * plan["read"]:
        raise AssertionError(f"the counts do not add up: {counts}")

    fields = user_fields(output.schema)
    warnings = [
        *scan["warnings"],
        *plan["warnings"],
        *(f"The split `{name}` is empty." for name in splits if not shards[name]),
        *output.warnings(splits),
    ]
    manifest: Manifest = {
        "format_version": FORMAT_VERSION,
        "name": build.name,
        "config": dataset.cache_key_fields(),
        "models": {
            portable_model_name(model.name): model_revision(build.cache, model)
            for model in dataset.models()
        },
        "columns": {field.name: describe(field) for field in fields},
        "classes": {
            ".".join([field.name, *path]): names
            for field in fields
            for path, inner in noted(field)
            if (names := class_names(inner))
        },
        "schema": schema_to_text(output.schema),
        "inputs": [_input(*pair) for pair in zip(build.listing.inputs, parts, strict=True)],
        "made_from": provenance(build),
        "counts": counts,
        "reasons": tally.public_reasons(),
        "warnings": [*part_warnings(parts, public=True), *warnings],
        "splits": splits,
        "files": [],
        "sha256": "",
    }
    if curation := plan["curation"]:
        manifest["curation"] = curation
    if plan["mix"]:
        manifest["mix"] = plan["mix"]
    for name, tokens in plan["tokens"].items():
        splits[name]["tokens"] = tokens
    seal(folder, manifest, dataset.output.varying_files)
    inspector.check_unlisted(linked, all_entries(manifest))
    columns = pa.schema(output.restored_fields(folder, manifest))
    full = manifest | {"reasons": tally.reasons(), "warnings": [*part_warnings(parts), *warnings]}
    write_reports(folder, manifest, full, SampleReader(build, parts, output, columns))
    save_details(build.cache.root, full)
    write_manifest(folder, manifest)
    finalise(folder, build.result)


def _shard(build: Build, planned: PlannedShard, chunks: Sequence[DataFile]) -> DataFile:
    if "entry" not in planned:
        return chunks[planned["chunk"]]
    meta = cast(ShardMeta, build.cache.meta(planned["entry"]))
    folder = f"{build.cache.root}/{planned['entry']}"
    return DataFile.from_info(folder, meta["data"], meta["samples"])


def _input(item: Input, part: Part) -> InputEntry:
    read = part.meta.get("read", 0)
    entry = InputEntry(path=item.name, split=item.split, bytes=item.size, read=read)
    if "bad" in part.meta:
        entry["skipped"] = fault_of(part.meta["bad"])
    return entry


def _write_dropped(build: Build, path: Path) -> Tally:
    """Write `dropped.parquet`, and into the cache the reasons that it cuts short."""
    tally, schema = Tally(), dropped_schema(build.dataset)
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, schema, compression="zstd") as writer,
        (build.cache.root / FULL_REASONS).open("wb") as private_file,
        pq.ParquetWriter(private_file, schema, compression="zstd") as private_writer,
    ):
        for drops in _row_groups(read_drops(build)):
            tally.add(drops)
            writer.write_table(public(drops))
            private_writer.write_table(shortened(drops))
    return tally


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Cut the rows into equal tables, so that the file's bytes do not depend on how they came."""
    pending: list[pa.Table] = []
    for table in tables:
        pending.append(table)
        if sum(map(len, pending)) >= ROW_GROUP:
            rows = pa.concat_tables(pending)
            yield rows[:ROW_GROUP].combine_chunks()
            pending = [rows[ROW_GROUP:]]
    if any(map(len, pending)):
        yield pa.concat_tables(pending).combine_chunks()
