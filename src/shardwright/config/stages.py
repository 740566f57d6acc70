"""The stages of a build, in order. Each is a rule, and a module of `workflow/stages/`."""

from collections.abc import Container
from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    name: str
    activity: str | None = None
    """What its tasks do, for a stage that shares tasks among jobs. Any other is one job."""
    makes: str | None = None
    """The kind of cache entry that its tasks make."""
    trivial: bool = False
    """Whether it needs next to no memory or time."""


STAGES = {
    stage.name: stage
    for stage in (
        Stage("fetch", "download", "downloads"),
        Stage("fetch_model", "download models", "models", trivial=True),
        Stage("survey", "survey", "schemas"),
        Stage("scan"),
        Stage("convert", "convert", "parts"),
        Stage("list_vectors", trivial=True),
        Stage("embed", "embed", "vectors"),
        Stage("drop_to_factor"),
        Stage("merge_remainders", "merge", "shards"),
        Stage("write_indexes"),
        Stage("publish_version"),
    )
}
RULE_NAMES = ("all", *(STAGES.keys() - {"list_vectors", "publish_version"}), "report_page")
"""No dataset may have one of these names."""


def rule_name(wanted: str, datasets: Container[str]) -> str:
    """Name a rule so that it gives way to a dataset of the same name."""
    return rule_name(f"{wanted}_", datasets) if wanted in datasets else wanted


def stages_from(first: str) -> list[str]:
    names = list(STAGES)
    return names[names.index(first) :]
