"""Writes a dataset as commented YAML, and says in a few lines what it is."""

import json
import math
import os
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import yaml

from shardwright.cli.scaffold.draft import Draft
from shardwright.cli.scaffold.trial import Trial
from shardwright.core.samples import columns
from shardwright.core.samples.media import format_of
from shardwright.core.samples.nested import is_file
from shardwright.formats.webdataset.members import Member, resolve_members
from shardwright.util.media import medium_of
from shardwright.util.words import counted, plural

HEADER = """\
# `shardwright preview` shows the first samples, and `shardwright build` builds every dataset.
# Every key is explained in Shardwright's config/README.md.

datasets:
"""
NOTES = {
    "files": "what you add here later joins the next build",
    "table": "`key` names each file, or equals the column `match`",
    "inside": "the members to read",
    "from_path": "where a sample's key has its class",
    "load": "columns that are filled from files",
}
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MESSAGES = re.compile(r'(?s)\s*\[\s*\{(?=.*"(role|from)":)(?=.*"(content|value)":)')
"""The JSON of a list of messages, as OpenAI or ShareGPT spell them."""
PACK = "#   - pack: {length: 4096} # to dedup or split first, pack in a second dataset"
CURATION = [
    "# shuffle: true # mix the whole split; a new input then changes every shard",
    "# dedup: content # drop exact copies",
    "# split: {validation: 0.01} # set a share of train aside, by key",
]


def summary(name: str, draft: Draft, trial: Trial) -> Iterator[str]:
    """What was understood."""
    yield f"{name}: {flow({key: draft.source[key] for key in ('format', 'files')})}"
    if trial.splits:
        yield "  splits: " + ", ".join(f"{split} {size}" for split, size in trial.splits.items())
    yield from (f"  {line}" for line in (*draft.notes, *filter(None, [_columns(trial)])))
    yield from (f"  check: {warning}" for warning in draft.checks)
    yield from (f"  warning: {line}" for line in (trial.shown.warnings if trial.shown else ()))


def dataset_text(name: str, draft: Draft, trial: Trial) -> str:
    source, output = draft.source, _output(draft, trial)
    makes_batches = source["format"] == "google_tn" or PACK in output
    lines = [
        *(line for warning in draft.checks for line in _comment(f"Check: {warning}")),
        "source:",
        *(line for key, value in source.items() for line in _setting(key, value)),
        *_comment(_columns(trial)),
        *output,
        *_tolerance(trial),
        *(CURATION[:1] if makes_batches else CURATION),
    ]
    return f"  {flow(name)}:\n" + "".join(f"    {line}\n" for line in lines)


def _setting(key: str, value: Any) -> list[str]:
    note = _note(NOTES.get(key))
    if key == "files" and all(map(os.path.isfile, _leaves(value))):
        note = _note("only these; with a glob, files that you add join the next build")
    if key == "table" and isinstance(value, list):
        return [f"  {key}:{note}", *(f"    - {flow(table)}" for table in value)]
    if not isinstance(value, dict) or len(flow(value)) < 70:
        return [f"  {key}: {flow(value)}{note}"]
    return [f"  {key}:{note}", *(f"    {flow(name)}: {flow(item)}" for name, item in value.items())]


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    else:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)


def _columns(trial: Trial) -> str:
    fields = columns.user_fields(trial.shown.rows.schema) if trial.shown else []
    described = ", ".join(f"{field.name} ({columns.describe(field)})" for field in fields)
    return textwrap.shorten(f"columns: {described}", 500, placeholder=" ...") if described else ""


def _output(draft: Draft, trial: Trial) -> list[str]:
    source = draft.source
    if source["format"] == "google_tn":
        return [
            "steps:",
            "  - tokenize: {model: google-t5/t5-small, max_length: 80, batch_size: 16}",
            "output:",
            "  format: webdataset",
            "  samples_per_shard: 100 # batches",
            "  # factor: 8 # NeMo wants a shard count that your number of GPUs divides",
        ]
    rows = trial.shown.rows if trial.shown else pa.table({})
    steps = [
        "steps:" if draft.steps else "# steps:",
        *(f"  - {flow(step)}" for step in draft.steps),
    ]
    steps.append('#   - filter: {column: NAME, op: ">=", value: 1}')
    packed = _packed_files(rows)
    media = {columns.medium(field) for field in rows.schema} | set(map(medium_of, packed.values()))
    if not any(media) and (source["format"] != "tar" or not trial.shown):
        if chat := _chat_column(rows):
            steps[1:] = [
                f"#   - tokenize: {{model: {CHAT_MODEL}, chat: {flow(chat)}}} # name your model",
                PACK,
            ]
        return [*steps, "output:", "  format: huggingface # or parquet, webdataset or lance"]
    schema = pa.schema(
        columns.media_field(f.name, medium_of(packed[f.name]) or "", packed[f.name])
        if f.name in packed
        else f
        for f in rows.schema
    )
    members = resolve_members(None, schema)
    choice = {
        m.extension: [f.name for f in m.fields] if m.is_dict else m.fields[0].name for m in members
    }
    optional = [member.extension for member in members if _is_optional(member, draft, rows)]
    if "image" in media:
        steps.append("#   - images: {min_size: 64, resize: 512, format: jpg}")
    if "audio" in media:
        steps.append("#   - audio: {sample_rate: 16000, mono: true} # stores FLAC or WAV")
    output = ["output:", "  format: webdataset # or huggingface, parquet or lance"]
    if packed:
        output.append(f"  members: {flow(choice)}")
    else:
        output.append(f"  # members: {flow(choice)} # the default, before any step")
    if optional:
        output.append(f"  optional: {flow(optional)} # some samples go without")
    output.append(
        "  bytes_per_shard: 1GB # for equal shards, set samples_per_shard and factor instead"
    )
    return steps + output


def _chat_column(rows: pa.Table) -> str | None:
    """The value for `tokenize.chat`, if the rows are chats."""
    for first, reply in (("instruction", "output"), ("prompt", "completion")):
        if {first, reply} <= set(rows.column_names):
            return first
    for name in rows.column_names:
        for cell in rows[name].drop_null()[:1].to_pylist():
            if MESSAGES.match(cell if isinstance(cell, str) else json.dumps(cell, default=str)):
                return str(name)
    return None


def _packed_files(rows: pa.Table) -> dict[str, str]:
    """The extension for each of the hub's columns of sound or video, which default to pickles."""
    cells = {
        f.name: rows[f.name].drop_null()[:1].to_pylist() for f in rows.schema if is_file(f.type)
    }
    found = {name: format_of(own[0]["bytes"] or b"") or "" for name, own in cells.items() if own}
    return {name: extension for name, extension in found.items() if medium_of(extension)}


def _is_optional(member: Member, draft: Draft, rows: pa.Table) -> bool:
    name = member.fields[0].name
    if member.is_dict or (name == draft.source.get("media", "image") and "table" in draft.source):
        return False
    return name in draft.nullable or rows[name].null_count > 0


def _tolerance(trial: Trial) -> list[str]:
    """It is raised only for damage, never for what may be a misreading."""
    rejected = trial.rejected
    if trial.problem or len(rejected) <= trial.read / 100:
        return ["# max_rejected: 0.01 # the build fails above this share of bad samples"]
    example = f"{rejected[0]['key']}: {rejected[0]['reason']}"
    bad = counted(f"{{n}} of the first {plural(trial.read, 'sample')} <is|are> bad", len(rejected))
    return [
        *_comment(f"{bad}, like {example}"),
        f"max_rejected: {min(0.5, math.ceil(200 * len(rejected) / trial.read) / 100)}",
    ]


def flow(value: Any) -> str:
    """YAML for a value. Text is quoted unless it is plainly a word."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, str) and value.isidentifier() and yaml.safe_load(value) == value:
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def _note(text: str | None) -> str:
    return f" # {text}" if text else ""


def _comment(text: str) -> list[str]:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return [f"# {line}" for line in textwrap.wrap(printable, 92, max_lines=6)]
