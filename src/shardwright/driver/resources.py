"""Estimates a job's threads, memory and run time from the size of its work.

They are meant to be generous, and double with each retry. A profile's `set-resources` wins.
"""

import math
from dataclasses import dataclass

from shardwright.config import Dataset
from shardwright.jobs.build import JobSize
from shardwright.jobs.contracts import Orders

MB = 10**6
CLUSTER_THREADS = 8


@dataclass(frozen=True)
class Estimate:
    threads: int
    mem_mb: float
    seconds: float

    def memory(self, attempt: int) -> int:
        return math.ceil(self.mem_mb) << attempt - 1

    def minutes(self, attempt: int) -> int:
        return 10 + math.ceil(self.seconds / 60) << attempt - 1


def for_job(stage: str, size: JobSize, peers: int, dataset: Dataset, orders: Orders) -> Estimate:
    """For one of the `peers` jobs among which a stage's tasks are shared."""
    if stage == "embed":  # there may be more jobs than can run at once
        peers = min(peers, orders["embed_jobs"] or 1)
    share = CLUSTER_THREADS if orders["cluster"] else max(1, orders["cores"] // peers)
    data, largest = size.bytes / MB, size.largest / MB
    if stage == "embed":
        on_gpu = orders["device"] == "cuda"
        return Estimate(share, 8000 if on_gpu else 4000, 300 + data / (20 if on_gpu else 0.2))
    if stage in ("survey", "convert"):
        working = dataset.converters if stage == "convert" else [dataset.source]
        threads = share if any(component.parallel for component in working) else 1
        seconds = size.tasks + sum(data / component.mb_per_second for component in working)
        return Estimate(threads, 1000 + 250 * threads + min(2 * largest, 3000), seconds)
    return Estimate(1, 2000, size.tasks + data / 20)


def for_dataset(stage: str, dataset: Dataset, orders: Orders) -> Estimate:
    """For a stage that is one job. Sample counts are unknown, so bytes stand in for them."""
    data, table = orders["input_bytes"] / MB, orders["table_bytes"] / MB
    seconds = orders["inputs"] / 10 + data / 200
    if stage == "scan":
        return Estimate(1, 1000 + 8 * table + min(data / 100, 2000), seconds + table / 2)
    if stage == "publish_version":
        return Estimate(1, 2000, seconds + data / 5)
    memory = 1000 + min(data / 10, 7000)
    if stage == "write_indexes" and dataset.embed:  # it trains the vector index
        threads = CLUSTER_THREADS if orders["cluster"] else orders["cores"]
        return Estimate(threads, memory + 1500, seconds)
    return Estimate(1, memory, seconds)


TRIVIAL = Estimate(1, 500, 0)
