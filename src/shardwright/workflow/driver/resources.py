"""Estimates a job's threads, memory and run time from the size of its work.

They are meant to be generous, and double with each retry. A profile's `set-resources` wins.
"""

import math
from dataclasses import dataclass

from shardwright.config.dataset import Dataset
from shardwright.storage.build import JobSize
from shardwright.storage.stage_files import BuildContext

MB = 10**6
CLUSTER_THREADS = 8
MODEL_MB = 4000
PLANNING_MB = 2000
MOST_VECTORS = 30_000
"""In MB: 14 million of 512 numbers."""


@dataclass(frozen=True)
class Estimate:
    threads: int
    mem_mb: float
    seconds: float
    gpus: int = 0

    def memory(self, attempt: int) -> int:
        return math.ceil(self.mem_mb) << attempt - 1

    def minutes(self, attempt: int) -> int:
        return 10 + math.ceil(self.seconds / 60) << attempt - 1


def for_job(stage: str, size: JobSize, dataset: Dataset, context: BuildContext) -> Estimate:
    """Estimate one of the jobs among which a stage's tasks are shared."""
    peers = size.peers
    steps_on_gpu = stage in dataset.gpu_stages and context["step_gpus"]
    if stage == "embed":  # there may be more jobs than can run at once
        peers = min(peers, context["embed_jobs"] or 1)
    elif steps_on_gpu:
        peers = min(peers, context["step_gpus"])
    share = CLUSTER_THREADS if context["cluster"] else max(1, context["cores"] // peers)
    data, largest = size.bytes / MB, size.largest / MB
    if stage == "embed":
        if context["device"] == "cuda":
            return Estimate(share, 2 * MODEL_MB, 300 + data / 20, gpus=1)
        return Estimate(share, MODEL_MB, 300 + data / 0.2)
    if stage in ("survey", "convert"):
        working = dataset.converters if stage == "convert" else [dataset.source]
        threads = share if steps_on_gpu or any(part.parallel for part in working) else 1
        seconds = size.tasks + sum(data / component.mb_per_second for component in working)
        memory = 1000 + 250 * threads + min(2 * largest, 3000)
        return _with_model(Estimate(threads, memory, seconds), stage, dataset, context)
    return Estimate(1, 2000, size.tasks + data / 20)


def for_dataset(stage: str, dataset: Dataset, context: BuildContext) -> Estimate:
    """Estimate a stage that is one job. Sample counts are unknown, so bytes stand in for them."""
    data, table = context["input_bytes"] / MB, context["table_bytes"] / MB
    seconds = context["inputs"] / 10 + data / 200
    threads = CLUSTER_THREADS if context["cluster"] else context["cores"]
    if stage == "scan":
        memory = 1000 + min(4 * table, 500) + min(data / 100, 2000)
        estimate = Estimate(threads if table else 1, memory, seconds + table / 2)
        return _with_model(estimate, stage, dataset, context)
    if stage == "publish_version":
        return Estimate(1, 2000, seconds + data / 5)
    memory = 1000 + min(data / 10, 7000)
    if stage == "drop_to_factor" and any(c.kind == "vector" for _, c in dataset.criteria):
        # The vectors should fit in memory, and may be all that the inputs hold.
        return Estimate(
            threads, memory + min(data, MOST_VECTORS), seconds + min(data, MOST_VECTORS)
        )
    if stage == "drop_to_factor":  # its queries spill, but it holds a byte or two a sample
        sorts = dataset.shuffle or dataset.dedup or dataset.criteria
        return Estimate(
            threads if sorts else 1, min(memory, PLANNING_MB + data / 1000), seconds * 5
        )
    if stage == "write_indexes" and dataset.embed:  # it trains the vector index
        return Estimate(threads, memory + 1500, seconds)
    return Estimate(1, memory, seconds)


def _with_model(
    estimate: Estimate, stage: str, dataset: Dataset, context: BuildContext
) -> Estimate:
    """Add room for the user's model, if the stage runs a step that wants a GPU."""
    if stage not in dataset.gpu_stages:
        return estimate
    memory, seconds = estimate.mem_mb + 2 * MODEL_MB, estimate.seconds + 300
    return Estimate(estimate.threads, memory, seconds, gpus=min(context["step_gpus"], 1))


TRIVIAL = Estimate(1, 500, 0)
