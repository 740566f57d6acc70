"""The input, command and resources of each job, as functions of its wildcards."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from shardwright.config.stages import STAGES, rule_name
from shardwright.config.top import Config
from shardwright.storage.build import Build, JobSize
from shardwright.storage.stage_files import BuildContext
from shardwright.util.locations import workflow_folder
from shardwright.workflow import fork_server
from shardwright.workflow.driver import resources
from shardwright.workflow.driver.goals import Goals, InputFunction
from shardwright.workflow.driver.invocation import Invocation
from shardwright.workflow.driver.paths import Paths

Wildcards = Any
"""The dataset and then, where a stage has several jobs, the job's label."""


class Jobs:
    shell = "{params.command:q} --threads {threads} --log {log:q}"
    shell_with_memory = shell + " --memory {resources.mem_mb}"
    """For the stages that run queries, which spill what does not fit."""

    def __init__(
        self, config: Config, invocation: Invocation, paths: Paths, goals: Goals, checkpoints: Any
    ) -> None:
        self._config, self._invocation, self._paths = config, invocation, paths
        self._goals, self._checkpoints = goals, checkpoints
        self._build = functools.cache(lambda name: Build(paths.build(name)))
        self._by_label: dict[tuple[str, str, str], tuple[int, JobSize]] = {}

    def context(self, wildcards: Wildcards) -> BuildContext:
        """The build's context. A cluster job reads it from a folder that a dry run lacks."""
        name = wildcards.dataset
        return self._goals.contexts.get(name) or self._build(name).context

    def inputs(self, stage: str) -> InputFunction:
        """The stamps of the jobs that a stage waits for."""
        return lambda wildcards: self._inputs(stage, wildcards)

    def _inputs(self, stage: str, wildcards: Wildcards) -> list[str]:
        name = wildcards.dataset
        if stage == "scan" and wildcards.round == "1":
            return self._stamps(name, "fetch", "fetch_model")
        if stage == "scan":
            return [
                *self._after("scan", name, round="1"),
                *self._stamps(name, "survey", "convert", again=False),
            ]
        if stage == "write_indexes":
            return [*self._after("drop_to_factor", name), *self._stamps(name, "merge_remainders")]
        if stage == "drop_to_factor" and self._config.datasets[name].embed:
            return [*self._after("list_vectors", name), *self._stamps(name, "embed")]
        scan = self._after("scan", name, round="1")
        if self._build(name).scan_again.exists():
            scan = self._after("scan", name, round="2")
        return [*scan, *self._stamps(name, "convert")]

    def _after(self, checkpoint: str, name: str, **wildcards: str) -> list[str]:
        """The checkpoint's stamp. Until that has run, this raises, and Snakemake asks again."""
        rule = getattr(self._checkpoints, rule_name(checkpoint, self._config.names))
        return list(rule.get(dataset=name, **wildcards).output)

    def _stamps(self, name: str, *stages: str, again: bool = True) -> list[str]:
        """The stamps of these stages' jobs, by default with those of a second round."""
        return [
            self._paths.done(f"{stage}/{job.label}", name)
            for stage in stages
            for job in self._build(name).jobs(stage, again)
        ]

    def command(self, stage: str) -> Callable[[Wildcards], list[str]]:
        def command(wildcards: Wildcards) -> list[str]:
            name = wildcards.dataset
            folder, python = self._paths.build(name), [sys.executable]
            if self._invocation.uses_conda:
                python = ["env", f"PYTHONPATH={folder}/code", "python"]
            elif self._goals.server and stage != "fetch_model":  # it would wait for other imports
                python = ["env", f"{fork_server.VARIABLE}={self._goals.server}", *python]
            script = workflow_folder() / "scripts" / "job.py"
            labels = [value for key, value in wildcards.items() if key != "dataset"]
            benchmark = self._paths.benchmark("/".join([stage, *labels]), name)
            arguments = ["--benchmark", benchmark, stage, folder, self._number(stage, wildcards)]
            return [*python, "-P", str(script), *map(str, arguments)]

        return command

    def threads(self, stage: str) -> Callable[[Wildcards], int]:
        return lambda wildcards: self._estimate(stage, wildcards).threads

    def memory(self, stage: str) -> Callable[[Wildcards, int], int]:
        return lambda wildcards, attempt: self._estimate(stage, wildcards).memory(attempt)

    def minutes(self, stage: str) -> Callable[[Wildcards, int], int]:
        return lambda wildcards, attempt: self._estimate(stage, wildcards).minutes(attempt)

    def gpus(self, stage: str) -> Callable[[Wildcards], int]:
        return lambda wildcards: self._estimate(stage, wildcards).gpus

    def _number(self, stage: str, wildcards: Wildcards) -> int:
        if stage == "scan":
            return int(wildcards.round) - 1
        return self._job(stage, wildcards)[0] if STAGES[stage].activity else 0

    def _job(self, stage: str, wildcards: Wildcards) -> tuple[int, JobSize]:
        name = wildcards.dataset
        (label,) = (value for key, value in wildcards.items() if key != "dataset")
        if (name, stage, label) not in self._by_label:
            for number, job in enumerate(self._build(name).jobs(stage)):
                self._by_label[name, stage, job.label] = number, job
        return self._by_label[name, stage, label]

    def _estimate(self, stage: str, wildcards: Wildcards) -> resources.Estimate:
        if STAGES[stage].trivial:
            return resources.TRIVIAL
        dataset, context = self._config.datasets[wildcards.dataset], self.context(wildcards)
        if not STAGES[stage].activity:
            return resources.for_dataset(stage, dataset, context)
        return resources.for_job(stage, self._job(stage, wildcards)[1], dataset, context)
