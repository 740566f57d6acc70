"""What Snakemake was asked to do. Nothing else in the package reads its `workflow` object."""

import functools
import os
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod

from shardwright.config.files import embedded_config, merged_config
from shardwright.config.load import Raw
from shardwright.config.top import Config
from shardwright.workflow.driver.host import Host

BUILD_VARIABLE = "SHARDWRIGHT_BUILD"
"""Hands the build's id to cluster jobs, which parse the Snakefile anew."""


@functools.cache
def _new_build_id() -> str:
    """Make one id for the process, which may use the workflow as several modules."""
    return uuid.uuid4().hex[:8]


@functools.cache
def handle_sigterm_aside() -> None:
    """Have Snakemake's handler run in a thread.

    It waits for the scheduler's lock, which the main thread may hold, and so would wait for ever.
    """
    from snakemake.scheduling.job_scheduler import JobScheduler  # it loads every executor

    handler = JobScheduler.exit_gracefully
    JobScheduler.exit_gracefully = lambda *given: Thread(target=handler, args=given).start()


class Invocation:
    """One run of Snakemake.

    This is made while the Snakefile is parsed, and Snakemake decides how it will run only after
    that.
    """

    def __init__(self, workflow: Any, snakefile: Path) -> None:
        self._workflow = workflow
        self._scope = workflow.modifier  # the module that is being parsed, or the whole workflow
        self.standalone = Path(workflow.main_snakefile).resolve() == snakefile.resolve()
        self.leads: bool = workflow.is_main_process
        """False in the Snakemake that a cluster job starts, which decides nothing."""
        if self.leads:
            os.environ[BUILD_VARIABLE] = _new_build_id()
        self.build_id = os.environ.setdefault(BUILD_VARIABLE, "0")

    def config(self, given: Raw) -> Raw:
        """Shardwright's config for this run. `given` is the Snakefile's `config`."""
        overrides = dict(self._workflow.config_settings.config or {})
        if self.standalone:
            return merged_config(self._workflow.overwrite_configfiles, overrides)
        raw = embedded_config(given, overrides)
        for key in ("output_dir", "work_dir"):  # a module's `prefix` applies to what it writes
            if isinstance(folder := raw.get(key, Config.model_fields[key].default), str):
                path = os.path.join(os.path.expanduser(folder), "")
                raw[key] = self._scope.path_modifier.replace_prefix(path)
        return raw

    def renames_rules(self) -> bool:
        return self._scope.modify_rulename("all") != "all"

    def unknown_targets(self) -> list[str]:
        """The targets that are neither a rule nor a path, where all rules are ours."""
        settings = self._workflow.dag_settings
        named = sorted(settings.targets) if self.standalone and settings else []
        return [
            name
            for name in named
            if not (self._workflow.is_rule(name) or os.sep in name or os.path.exists(name))
        ]

    def names(self, rule: str) -> bool:
        """Whether this rule of ours is a target on the command line."""
        return self._scope.modify_rulename(rule) in self._workflow.dag_settings.targets

    def has_flag(self, *flags: str) -> bool:
        """Whether the command line has one of these flags.

        Snakemake's `workflow` object does not say that it is making a report or deleting outputs.
        """
        return any(word.partition("=")[0] in flags for word in sys.argv)

    @property
    def executes(self) -> bool:
        """Whether jobs will run, unlike with `--dry-run`, `--dag` or `--summary`."""
        return self._workflow.executor_plugin is not None and not self.dry_run

    @property
    def dry_run(self) -> bool:
        return self._workflow.dryrun

    @property
    def touches(self) -> bool:
        return self._workflow.touch

    @property
    def keeps_going(self) -> bool:
        settings = self._workflow.execution_settings
        return settings is not None and settings.keep_going

    @property
    def uses_conda(self) -> bool:
        return DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method

    @property
    def runs_jobs_here(self) -> bool:
        """Whether jobs run on this machine, and in no environment or container of their own."""
        return not (self.host.cluster or self._workflow.deployment_settings.deployment_method)

    def forces(self, rule: str, output: str | None = None) -> bool:
        """Whether `-F`, `-R` or `-f` names this rule of ours, or its output."""
        settings = self._workflow.dag_settings
        named = {*settings.forcerun, *(settings.targets if settings.forcetargets else ())}
        files = {os.path.normpath(name) for name in named}
        return settings.forceall or self._scope.modify_rulename(rule) in named or output in files

    @functools.cached_property
    def host(self) -> Host:
        cores, gpus = 1, self._workflow.global_resources.get("gpu")
        with suppress(WorkflowError):  # none were given
            cores = self._workflow.cores
        return Host(cores, self._workflow.non_local_exec, None if gpus is None else gpus.value)
