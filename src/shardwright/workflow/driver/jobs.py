"""The input, command and resources of each job, as functions of its wildcards."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from shardwright.config.stages import STAGES, rule_name
from shardwright.config.top import Config
from shardwright.storage.build import Build, JobSize
from shardwright.storage.stage_files import Orders
from shardwright.util.locations import workflow_folder
from shardwright.workflow.driver import resources
from shardwright.workflow.driver.goals import Goals, InputFunction
from shardwright.workflow.driver.invocation import Invocation
from shardwright.workflow.driver.paths import Paths

Wildcards = Any
"""The dataset and then, where a stage has several jobs, the job's label."""


class Jobs:
    shell = "{params.command:q} --threads {threads} --log {log:q}"

    def __init__(
        self, config: Config, invocation: Invocation, paths: Paths, goals: Goals, checkpoints: Any
    ) -> None:
        self._config, self._invocation, self._paths = config, invocation, paths
        self._goals, self._checkpoints = goals, checkpoints
        self._build = functools.cache(lambda name: Build(paths.build(name)))
        self._listed = functools.cache(self._read_list)

    def orders(self, wildcards: Wildcards) -> Orders:
        """A cluster job reads them from the build's folder, which a dry run does not have."""
        name = wildcards.dataset
        return self._goals.orders.get(name) or self._build(name).orders

    def of(self, *stages: str, listed_by: str | None = None) -> InputFunction:
        """The stamps of all jobs of these stages, once the checkpoint has listed them."""

        def stamps(wildcards: Wildcards) -> list[str]:
            name, lists = wildcards.dataset, []
            if listed_by:
                lists = (
                    getattr(self._checkpoints, rule_name(listed_by, self._config.names))
                    .get(dataset=name)
                    .output
                )
            jobs = (f"{stage}/{label}" for stage in stages for label in self._listed(name, stage))
            return [*lists, *(self._paths.done(job, name) for job in jobs)]

        return stamps

    def preparations(self, wildcards: Wildcards) -> list[str]:
        """Local files that store their types need none, which saves a job."""
        if not self.orders(wildcards)["needs_inventory"]:
            return []
        return self.of("fetch", "fetch_model", "survey", listed_by="inventory")(wildcards)

    def parts(self, wildcards: Wildcards) -> list[str]:
        """All jobs that make parts and their vectors."""
        if self._config.datasets[wildcards.dataset].embed:
            return self.of("embed", listed_by="list_vectors")(wildcards)
        return self.of("convert", listed_by="scan")(wildcards)

    def command(self, stage: str) -> Callable[[Wildcards], list[str]]:
        def command(wildcards: Wildcards) -> list[str]:
            folder, python = self._paths.build(wildcards.dataset), [sys.executable]
            if self._invocation.uses_conda:
                python = ["env", f"PYTHONPATH={folder}/code", "python"]
            script = workflow_folder() / "scripts" / f"{stage}.py"
            number = self._job(stage, wildcards)[0] if STAGES[stage].activity else 0
            return [*python, "-P", str(script), str(folder), str(number)]

        return command

    def threads(self, stage: str) -> Callable[[Wildcards], int]:
        return lambda wildcards: self._estimate(stage, wildcards).threads

    def memory(self, stage: str) -> Callable[[Wildcards, int], int]:
        return lambda wildcards, attempt: self._estimate(stage, wildcards).memory(attempt)

    def minutes(self, stage: str) -> Callable[[Wildcards, int], int]:
        return lambda wildcards, attempt: self._estimate(stage, wildcards).minutes(attempt)

    def gpus(self, stage: str) -> Callable[[Wildcards], int]:
        return lambda wildcards: self._estimate(stage, wildcards).gpus

    def _read_list(self, name: str, stage: str) -> dict[str, tuple[int, JobSize]]:
        return {job.label: (n, job) for n, job in enumerate(self._build(name).jobs(stage))}

    def _job(self, stage: str, wildcards: Wildcards) -> tuple[int, JobSize]:
        (label,) = (value for key, value in wildcards.items() if key != "dataset")
        return self._listed(wildcards.dataset, stage)[label]

    def _estimate(self, stage: str, wildcards: Wildcards) -> resources.Estimate:
        if STAGES[stage].trivial:
            return resources.TRIVIAL
        dataset, orders = self._config.datasets[wildcards.dataset], self.orders(wildcards)
        if not STAGES[stage].activity:
            return resources.for_dataset(stage, dataset, orders)
        peers = len(self._listed(wildcards.dataset, stage))
        return resources.for_job(stage, self._job(stage, wildcards)[1], peers, dataset, orders)
