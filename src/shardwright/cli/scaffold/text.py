"""Writes a dataset as commented YAML, and says in a few lines what it is."""

import json
import math
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import yaml

from shardwright.cli.scaffold.paths import some
from shardwright.cli.scaffold.reading import Reading
from shardwright.cli.scaffold.trial import Trial
from shardwright.core.samples import columns
from shardwright.core.samples.notes import Notes
from shardwright.formats.webdataset.members import Member, resolve_members
from shardwright.util.media import medium_of
from shardwright.util.words import counted, plural

HEADER = """\
# `shardwright preview` shows the first samples, and `shardwright build` builds every dataset.
# Every key is explained in Shardwright's config/README.md.

datasets:
"""
NOTES = {
    "files": "new files that this matches join the next build",
    "table": "`key` names each file, or equals the column `match`",
    "inside": "the members to read",
    "from_path": "where a sample's key has its class",
    "load": "columns that are filled from files",
}
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MESSAGES = re.compile(r'(?s)\s*\[\s*\{(?=.*"(role|from)":)(?=.*"(content|value)":)')
"""The JSON of a list of messages, as OpenAI or ShareGPT spell them."""
GOOGLE_TN = [
    "steps:",
    "  - tokenize: {model: google-t5/t5-small, max_length: 80, batch_size: 16}",
    "output:",
    "  format: webdataset",
    "  samples_per_shard: 100 # batches",
    "  # factor: 8 # NeMo wants a shard count that your number of GPUs divides",
]
CURATION = [
    "# shuffle: true # mix the whole split; a new input then changes every shard",
    "# dedup: content # drop exact copies",
    "# split: {validation: 0.01} # set a share of train aside, by key",
]


def summary(name: str, reading: Reading, trial: Trial) -> Iterator[str]:
    """Yield the lines that tell what was understood: the settings, and what they gave."""
    source = dict(reading.source)
    yield f"{name}: {flow({key: source.pop(key) for key in ('format', 'files')})}"
    yield from (f"  {line}" for key, value in source.items() for line in _setting(key, value))
    if trial.splits:
        yield "  splits: " + ", ".join(f"{split} {size}" for split, size in trial.splits.items())
    if trial.shown:
        yield f"  {_columns(trial)}"
        for classes in filter(None, map(columns.class_names, trial.shown.rows.schema)):
            yield f"  classes: {some(classes)}"
    yield from (f"  check: {warning}" for warning in reading.checks)
    yield from (f"  warning: {line}" for line in (trial.shown.warnings if trial.shown else ()))


def dataset_text(name: str, reading: Reading, trial: Trial) -> str:
    lines = [line for check in reading.checks for line in _comment(f"Check: {check}")]
    lines.append("source:")
    for key, value in reading.source.items():
        lines += (f"  {line}" for line in _setting(key, value, NOTES.get(key)))
    output, rows_are_samples = _steps_and_output(reading, trial)
    lines += [*_comment(_columns(trial)), *output, *_tolerance(trial)]
    lines += CURATION if rows_are_samples else CURATION[:1]
    return f"  {flow(name)}:\n" + "".join(f"    {line}\n" for line in lines)


def _setting(key: str, value: Any, note: str | None = None) -> list[str]:
    comment = f" # {note}" if note else ""
    if key == "table" and isinstance(value, list):
        return [f"{key}:{comment}", *(f"  - {flow(table)}" for table in value)]
    if not isinstance(value, dict) or len(flow(value)) < 70:
        return [f"{key}: {flow(value)}{comment}"]
    return [f"{key}:{comment}", *(f"  {flow(name)}: {flow(item)}" for name, item in value.items())]


def _columns(trial: Trial) -> str:
    fields = columns.user_fields(trial.shown.rows.schema) if trial.shown else []
    described = ", ".join(f"{field.name} ({columns.describe(field)})" for field in fields)
    return textwrap.shorten(f"columns: {described}", 500, placeholder=" ...") if described else ""


def _steps_and_output(reading: Reading, trial: Trial) -> tuple[list[str], bool]:
    """Those lines, and whether each row stays one sample, as `dedup` and `split` need."""
    if reading.source["format"] == "google_tn":
        return GOOGLE_TN, False
    rows = trial.shown.rows if trial.shown else pa.table({})
    media = {columns.medium(f) or medium_of(Notes.of(f).extension or "") for f in rows.schema}
    has_files = any(media) or (reading.source["format"] == "tar" and trial.shown)
    chat = None if has_files else _chat_column(rows)
    lines = ["steps:" if reading.steps else "# steps:", *(f"  - {flow(s)}" for s in reading.steps)]
    if chat:
        lines += [
            f"#   - tokenize: {{model: {CHAT_MODEL}, chat: {flow(chat)}}} # name your model",
            "#   - pack: {length: 4096} # to dedup or split first, pack in a second dataset",
        ]
    else:
        lines.append('#   - filter: {column: NAME, op: ">=", value: 1}')
    if "image" in media:
        lines.append("#   - images: {min_size: 64, resize: 512, format: jpg}")
    if "audio" in media:
        lines.append("#   - audio: {sample_rate: 16000, mono: true} # stores FLAC or WAV")
    output = ["format: huggingface # or parquet, webdataset or lance"]
    if has_files:
        output = list(_webdataset(reading, rows))
    return [*lines, "output:", *(f"  {line}" for line in output)], not chat


def _webdataset(reading: Reading, rows: pa.Table) -> Iterator[str]:
    members = resolve_members(None, rows.schema)
    names = {
        m.extension: [f.name for f in m.fields] if m.is_dict else m.fields[0].name for m in members
    }
    yield "format: webdataset # or huggingface, parquet or lance"
    yield f"# members: {flow(names)} # the default, before any step"
    if optional := [member.extension for member in members if _is_optional(member, reading, rows)]:
        yield f"optional: {flow(optional)} # some samples go without"
    yield "bytes_per_shard: 1GB # for equal shards, set samples_per_shard and factor instead"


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


def _is_optional(member: Member, reading: Reading, rows: pa.Table) -> bool:
    name = member.fields[0].name
    return not member.is_dict and (name in reading.nullable or rows[name].null_count > 0)


def _tolerance(trial: Trial) -> list[str]:
    """Set `max_rejected`. It is raised only for damage, never for what may be a misreading."""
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


def _comment(text: str) -> list[str]:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return [f"# {line}" for line in textwrap.wrap(printable, 92, max_lines=6)]
