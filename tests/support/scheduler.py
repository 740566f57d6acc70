"""Stands in for Snakemake: it asks the real driver what to run, and runs that in this process."""

import importlib
import uuid
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from shardwright.config.files import merged_config
from shardwright.config.load import load_config
from shardwright.storage.build import Build
from shardwright.util.errors import BuildError
from shardwright.workflow.driver.goals import Goals
from shardwright.workflow.driver.host import Host
from shardwright.workflow.driver.jobs import Jobs
from shardwright.workflow.driver.paths import Paths
from shardwright.workflow.job import Job

WITH_INPUTS = ("scan", "list_vectors", "drop_to_factor", "write_indexes")


class Wildcards(dict):
    __getattr__ = dict.__getitem__


class Scheduler:
    def __init__(self, threads, gpus):
        """For the config.yaml of the working directory."""
        self.threads, self.ran = threads, Counter()
        raw = merged_config([], {})
        config = load_config(raw)
        invocation = SimpleNamespace(
            leads=True, executes=True, keeps_going=True, touches=False, uses_conda=False,
            forces=lambda *_: False, names=lambda _: False, host=Host(2, False, gpus),
            runs_jobs_here=False,
        )  # fmt: skip
        self.paths = Paths(config, uuid.uuid4().hex[:8])
        self.paths.make_link()
        self.goals = Goals(raw, config, invocation, self.paths, self)
        self.jobs = Jobs(config, invocation, self.paths, self.goals, self)

    def build(self, name):
        with self.goals.locks:
            for wait in self.goals.waits(name):
                wait(Wildcards())
        for refused, cause in self.goals.refused.items():
            raise BuildError(*cause.removeprefix(f"{refused}: ").split("\n"))

    def __getattr__(self, rule):
        """As Snakemake's `checkpoints`, but `get` runs the job in place of raising."""

        def get(dataset, round=None):
            stamp = self.paths.done(f"scan/{round}" if round else rule.rstrip("_"), dataset)
            if rule != "needs":
                self.make(dataset, stamp)
            return SimpleNamespace(output=[stamp])

        return SimpleNamespace(get=get)

    def make(self, dataset, stamp):
        if Path(stamp).exists():
            return
        stage, _, label = stamp.partition("/done/")[2].partition("/")
        wildcards = Wildcards(dataset=dataset, round=label)
        for earlier in self.jobs.inputs(stage)(wildcards) if stage in WITH_INPUTS else ():
            self.make(dataset, earlier)
        *_, folder, number = self.jobs.command(stage)(wildcards)
        module = importlib.import_module(f"shardwright.workflow.stages.{stage}")
        module.run(Job(Build(Path(folder).resolve()), stage, int(number), self.threads))
        self.ran[stage] += 1
        Path(stamp).parent.mkdir(parents=True, exist_ok=True)
        Path(stamp).touch()
