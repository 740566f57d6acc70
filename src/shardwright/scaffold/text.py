"""Tries a source on its first samples, and writes its dataset as commented YAML."""

import json
import math
import textwrap
from dataclasses import dataclass
from typing import Any

import yaml

from shardwright.base.errors import explain
from shardwright.config import load_config
from shardwright.engine.preview import Preview, preview
from shardwright.outputs.webdataset.members import resolve_members
from shardwright.records import columns

TRIAL_SAMPLES = 200
HEADER = """\
# `shardwright preview` shows the first samples, and `shardwright build` builds every dataset.
# Every key is explained in Shardwright's config/README.md.

datasets:
"""
NOTES = {
    "files": "what you add here later joins the next build",
    "table": "the key column names each image",
}
CURATION = [
    "# shuffle: true # mix the whole split; a new input then changes every shard",
    "# dedup: content # drop exact copies",
    "# split: {validation: 0.01} # set a share of train aside, by key",
]


@dataclass(frozen=True)
class Proposal:
    text: str
    problem: str | None
    """Why the trial failed. The user has to settle that before it builds."""


def propose(name: str, source: dict[str, Any]) -> Proposal:
    trial, problem = None, None
    try:
        dataset = {"source": source, "output": {"format": "huggingface"}}
        trial = preview(load_config({"datasets": {name: dataset}}), name, TRIAL_SAMPLES)
    except Exception as error:
        if (problem := explain(error)) is None:
            raise
    fields = columns.user_fields(trial.rows.schema) if trial else []
    described = ", ".join(f"{field.name} ({columns.describe(field)})" for field in fields)
    lines = [
        "source:",
        *(f"  {key}: {flow(value)}{_note(NOTES.get(key))}" for key, value in source.items()),
        *_comment(f"Columns: {described}" if described else ""),
        *_output(source, trial),
        *_tolerance(trial),
        *(CURATION[:1] if source["format"] == "google_tn" else CURATION),
    ]
    return Proposal(f"  {flow(name)}:\n" + "".join(f"    {line}\n" for line in lines), problem)


def _output(source: dict[str, Any], trial: Preview | None) -> list[str]:
    if source["format"] == "google_tn":
        return [
            "steps:",
            "  - tokenize: {model: google-t5/t5-small, max_length: 80, batch_size: 16}",
            "output:",
            "  format: webdataset",
            "  samples_per_shard: 100 # batches",
            "  # factor: 8 # NeMo wants a shard count that your number of GPUs divides",
        ]
    steps = ["# steps:", '#   - filter: {column: NAME, op: ">=", value: 1}']
    has_images = trial is not None and any(map(columns.is_image, trial.rows.schema))
    unlabelled = source.get("table", {}).get("unmatched") == "keep"  # which a tar cannot hold
    if unlabelled or (not has_images and source["format"] not in ("zip", "folder", "tar")):
        return [*steps, "output:", "  format: huggingface # or webdataset, or lance"]
    members = {
        member.extension: [f.name for f in member.fields]
        if member.is_dict
        else member.fields[0].name
        for member in (resolve_members(None, trial.rows.schema) if trial else ())
    }
    return [
        *steps,
        "#   - images: {min_size: 64, resize: 512, format: jpg}",
        "output:",
        "  format: webdataset # or huggingface, or lance",
        *([f"  # members: {flow(members)} # the default here"] if members else []),
        "  bytes_per_shard: 1GB # for equal shards, set samples_per_shard and factor instead",
    ]


def _tolerance(trial: Preview | None) -> list[str]:
    rejected = [drop for drop in trial.drops if drop["outcome"] == "rejected"] if trial else []
    if not trial or not rejected:
        return ["# max_rejected: 0.01 # the build fails above this share of bad samples"]
    read = len(trial.rows) + len(trial.drops)
    example = f"{rejected[0]['key']}: {rejected[0]['reason']}"
    return [
        *_comment(f"{len(rejected)} of the first {read} samples are bad, like {example}"),
        f"max_rejected: {min(1.0, math.ceil(200 * len(rejected) / read) / 100)}",
    ]


def flow(value: Any) -> str:
    """YAML for a value. Text is quoted unless it is plainly a word."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if value.isidentifier() and yaml.safe_load(value) == value:
        return value
    return json.dumps(value, ensure_ascii=not value.isprintable())


def _note(text: str | None) -> str:
    return f" # {text}" if text else ""


def _comment(text: str) -> list[str]:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return [f"# {line}" for line in textwrap.wrap(printable, 92, max_lines=6)]
