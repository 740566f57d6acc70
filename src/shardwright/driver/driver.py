"""Answers the rules' questions: what is to be built, by which jobs, with what resources."""

import functools
import gc
import itertools
import os
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from shardwright.base.errors import explain
from shardwright.base.locations import WORK_LINK, say, workflow_folder
from shardwright.base.stages import STAGES
from shardwright.config.load import load_config, merged_config
from shardwright.driver import lock, resources
from shardwright.driver.host import Host
from shardwright.driver.target import Target
from shardwright.jobs.build import Build, JobSize
from shardwright.jobs.contracts import Orders
from shardwright.result.manifest import read_manifest
from shardwright.result.summary import summarise

REPORT_FLAGS = ("--report", "--reporter")

Wildcards = Any


@contextmanager
def plain_errors(prefix: str = "") -> Iterator[None]:
    """End Snakemake with the message alone. It would bury any exception in a traceback."""
    try:
        yield
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.stdout.flush()
        say(f"Error: {prefix}{message}")
        os._exit(1)


class Driver:
    run_pattern = f"{WORK_LINK}/{{dataset}}/runs/{{run}}"

    def __init__(
        self, overrides: dict[str, Any], files: Sequence[Path], host: Callable[[], Host]
    ) -> None:
        """`overrides` are Snakemake's `--config` values, and `files` its `--configfile`s."""
        with plain_errors():
            self._raw = merged_config(files, overrides)
            self.config = load_config(self._raw)
        self.reporting = any(word.partition("=")[0] in REPORT_FLAGS for word in sys.argv)
        self._id = uuid.uuid4().hex[:8]
        self._host = functools.cache(host)
        self._targets: dict[str, Target] = {}
        self._summarised: set[str] = set()
        self._locks: list[BinaryIO] = []
        self._settings = functools.cache(self._find_settings)
        self._jobs = functools.cache(self._find_jobs)

    # ---- Targets

    def goal(self, *names: str) -> Callable[[Wildcards], list[str]]:
        """An input function for a target rule. Inputs are listed only if it is called."""

        def goal(wildcards: Wildcards) -> list[str]:
            if self.reporting:
                return [str(self.config.result_of(name) / "report.html") for name in names]
            stale = [name for name in names if not self._target(name).up_to_date]
            with plain_errors():
                for name, other in itertools.product(names, stale):
                    self._target(name).check_independent_of(self._target(other))
            if not stale:
                self.report_success()  # Snakemake calls no handler when no job runs
                return [os.curdir]  # a rule without inputs would always run
            return [f"{self._folder(name, self._id)}/done/publish" for name in stale]

        return goal

    def _target(self, name: str) -> Target:
        if name not in self._targets:
            with plain_errors(f"{name}: "):
                self._targets[name] = Target(self.config, name)
            say(self._targets[name].changes())
        return self._targets[name]

    def _stale(self) -> list[Target]:
        return [target for target in self._targets.values() if not target.up_to_date]

    # ---- Handlers. Nothing on disk changes before `start`.

    def start(self) -> None:
        with plain_errors():
            paths = [lock.FOLDER_LOCK, *(lock.cache_lock(t.cache) for t in self._stale())]
            self._locks = [lock.acquire(path) for path in paths]
            WORK_LINK.unlink(missing_ok=True)
            WORK_LINK.symlink_to(self.config.cache_of("").resolve())
            for target in self._stale():
                settings = self._settings(target.name, self._id)
                target.start(Build(self._folder(target.name, self._id)), settings)
                if target.dataset.embed and target.dataset.embed.device == "auto":
                    say(f"{target.name}: `device: auto` chose {settings['device']}")

    def report_success(self) -> None:
        for target in self._targets.values():
            published = self._folder(target.name, self._id) / "done" / "publish"
            whole = target.up_to_date or published.exists()  # not so after `--until`
            if whole and target.name not in self._summarised:
                self._summarised.add(target.name)
                say(f"\n{summarise(target.result, read_manifest(target.result))}")

    def finish(self) -> None:
        """Snakemake would linger for a second over its rate limiter's timers, which are moot."""
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()
        gc.freeze()  # and for half a second over collecting garbage

    def report_failure(self) -> None:
        """Snakemake's last words point to logs, so repeat the causes themselves."""
        folders = (self._folder(target.name, self._id) / "errors" for target in self._stale())
        causes = [file.read_text() for folder in folders for file in sorted(folder.glob("*"))]
        if not any(causes):  # as when a job died over a mapped input that shrank
            causes = [target.input_trouble() for target in self._stale()]
        for cause in filter(None, dict.fromkeys(causes)):
            say(f"\nError: {cause}\n")

    # ---- Jobs. A cluster job parses the Snakefile anew, and knows its run by wildcard only.

    def _folder(self, name: str, run_id: str) -> Path:
        return Path(self.run_pattern.format(dataset=name, run=run_id))

    def _find_settings(self, name: str, run_id: str) -> Orders:
        if run_id == self._id:
            return self._target(name).orders(self._raw, self._host())
        return Build(self._folder(name, run_id)).orders

    def _find_jobs(self, name: str, run_id: str, stage: str) -> list[JobSize]:
        return Build(self._folder(name, run_id)).jobs(stage)

    def setting(self, wildcards: Wildcards, key: str) -> Any:
        return self._settings(wildcards.dataset, wildcards.run).get(key)

    def stamps(self, wildcards: Wildcards, *stages: str) -> list[str]:
        """The outputs of all jobs of these stages, whose checkpoint must have run."""
        name, run_id = wildcards.dataset, wildcards.run
        return [
            f"{self._folder(name, run_id)}/done/{stage}-{number}"
            for stage in stages
            for number in range(len(self._jobs(name, run_id, stage)))
        ]

    def command(self, stage: str, conda: bool) -> Callable[[Wildcards], list[str]]:
        def command(wildcards: Wildcards) -> list[str]:
            folder = self._folder(wildcards.dataset, wildcards.run)
            python = ["env", f"PYTHONPATH={folder}/code", "python"] if conda else [sys.executable]
            script = workflow_folder() / "scripts" / f"{stage}.py"
            return [*python, "-P", str(script), str(folder), wildcards.get("job") or "0"]

        return command

    def estimate(self, stage: str, wildcards: Wildcards) -> resources.Estimate:
        if STAGES[stage].trivial:
            return resources.TRIVIAL
        dataset = self.config.datasets[wildcards.dataset]
        settings = self._settings(wildcards.dataset, wildcards.run)
        if (number := wildcards.get("job")) is None:
            return resources.for_dataset(stage, dataset, settings)
        jobs = self._jobs(wildcards.dataset, wildcards.run, stage)
        return resources.for_job(stage, jobs[int(number)], len(jobs), dataset, settings)
