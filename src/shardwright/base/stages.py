"""The stages of a build, in order. Each is a rule, and a module of `shardwright.stages`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    name: str
    activity: str | None = None
    """What its tasks do, for a stage that shares tasks among jobs. Any other is one job."""
    trivial: bool = False
    """Whether it needs next to no memory or time."""


STAGES = {
    stage.name: stage
    for stage in (
        Stage("inventory", trivial=True),
        Stage("fetch", "download"),
        Stage("fetch_model", "download models", trivial=True),
        Stage("survey", "survey"),
        Stage("scan"),
        Stage("convert", "convert"),
        Stage("embed", "embed"),
        Stage("plan_shards"),
        Stage("drop_to_factor", trivial=True),
        Stage("merge_remainders", "merge"),
        Stage("write_indexes"),
        Stage("publish", trivial=True),
    )
}
RULE_NAMES = ("all", *STAGES, "report_page")
