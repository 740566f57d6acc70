"""Brings datasets up to date in order, as Snakemake asks for them.

A dataset's inputs are listed only when all that it waits for is there. If it is stale, its build
is set up on the spot: handlers would not run in a module, or with `--no-hooks`. Waiting is
Snakemake's own: a checkpoint's `get` raises until that has run, and then we are asked again.
"""

import functools
import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from shardwright.config.load import Raw
from shardwright.config.stages import STAGES, rule_name, stages_from
from shardwright.config.top import Config
from shardwright.storage.build import Build
from shardwright.storage.inputs.upstream import datasets_read
from shardwright.storage.result.guards import ready_for_snakemake
from shardwright.storage.stage_files import BuildContext
from shardwright.storage.versions.history import History
from shardwright.util.errors import BuildError, PluginError, explain
from shardwright.util.locations import say, stop
from shardwright.workflow import fork_server
from shardwright.workflow.driver import lock
from shardwright.workflow.driver.install import install
from shardwright.workflow.driver.invocation import Invocation
from shardwright.workflow.driver.paths import MARKERS, Paths, local
from shardwright.workflow.driver.target import Target

InputFunction = Callable[[Any], list[str]]


class Goals:
    def __init__(
        self, raw: Raw, config: Config, invocation: Invocation, paths: Paths, checkpoints: Any
    ) -> None:
        self._raw, self._config, self._invocation = raw, config, invocation
        self._paths, self._checkpoints = paths, checkpoints
        self._upstream = {name: datasets_read(config, name) for name in config.datasets}
        self._upstream |= {name: set() for name in config.unavailable}
        self.targets: dict[str, Target] = {}
        self.contexts: dict[str, BuildContext] = {}
        """Of the targets that have jobs to run."""
        self.refused: dict[str, str] = {}
        """Why each of these datasets cannot be built."""
        self.built: set[str] = set()
        """The datasets whose results are up to date by now."""
        self.waiting: set[str] = set()
        self.locks = ExitStack()
        self.server: str | None = None
        """The address of the fork server, once there are jobs for it."""
        self._lacks_plugin = False
        self._wanted: set[str] = set()
        self._place_tried: set[str] = set()

    def waits(self, *names: str) -> list[InputFunction]:
        """Input functions that ask for nothing once these datasets are up to date.

        There is one for each dataset that leads to them, so that those are built side by side.
        """

        lineage = list(names)
        for name in lineage:
            lineage += sorted(self._upstream[name].difference(lineage))

        def wait(name: str) -> InputFunction:
            return lambda wildcards: self._finish(name, lineage) if self._invocation.leads else []

        return [wait(name) for name in lineage]

    def needs(self, wildcards: Any) -> list[str]:
        name = wildcards.dataset
        files = [os.path.expanduser(file) for file in self._config.datasets[name].needs or ()]
        missing = not all(map(os.path.exists, [*files, self._paths.needs_met(name)]))
        if self._invocation.executes:
            self._config.cache_of(name).mkdir(parents=True, exist_ok=True)
        marker = self._paths.marker(f"{name}.needs", fresh=missing)
        return [*(local(os.path.normpath(file)) for file in files), marker]

    def stale_marker(self, rule: str) -> InputFunction:
        """An input for the rule that is newer than the dataset's manifest, so that its job runs."""

        @functools.cache  # written once, or it would be newer than the job's output too
        def marker(name: str) -> list[str]:
            return [self._paths.marker(f"{name}.{rule}", fresh=self._invocation.leads)]

        return lambda wildcards: marker(wildcards.dataset)

    def _finish(self, name: str, lineage: list[str]) -> list[str]:
        """Ask for the dataset and its published version. Returns the jobs that must fail."""
        self._wanted.update(lineage)
        failing = self._complete(name)
        if failing and self._lacks_plugin:  # a failed job ends the build, so that one comes last
            for other in self._config.names:
                if other in self._wanted or self._invocation.names(other):
                    self._complete(other)
        return failing

    def _complete(self, name: str) -> list[str]:
        failing = self._reach(name, ())
        if not failing and self.targets[name].unpublished:
            self._checkpoint("publish_version").get(dataset=name)
        return failing

    def _reach(self, name: str, readers: tuple[str, ...]) -> list[str]:
        """Ask for the dataset's result, after those that it reads, but not for its upload.

        This raises while there are jobs to wait for. It returns those that must fail, if any.
        """
        if name in readers:
            circle = " reads ".join([*readers[readers.index(name) :], name])
            self._refuse(name, f"datasets read each other's files: {circle}. Narrow a glob.")
        if name in self._config.unavailable:
            self._lacks(name, self._config.unavailable[name])
        if name not in self.targets and name not in self.refused:
            self.waiting.add(name)
            if self._config.datasets[name].needs:
                self._checkpoint("needs").get(dataset=name)
            for other in sorted(self._upstream[name]):
                if failing := self._reach(other, (*readers, name)):
                    return failing
            self.waiting.discard(name)
            try:
                if not self._look_at(name):
                    return self._reach(name, readers)
            except PluginError as error:
                self._lacks(name, str(error))
            except Exception as error:
                if (message := explain(error)) is None:
                    raise
                self._refuse(name, message)
        if name not in self.refused and name not in self.built:
            if not self.targets[name].up_to_date:
                self._checkpoint("write_indexes").get(dataset=name)
                self._install(name)
            else:
                self.built.add(name)
        return [self._paths.refusal(name)] if name in self.refused else []

    def install_finished(self) -> None:
        """Swap in what is ready, though Snakemake has stopped asking, as after another failure."""
        for name in self.contexts.keys() - self.built - self.refused.keys():
            if os.path.exists(self._paths.done("write_indexes", name)):
                self._install(name)

    def _install(self, name: str) -> None:
        try:
            install(Build(self._paths.build(name).resolve()))
            self.built.add(name)
        except (BuildError, OSError) as error:
            self.refused[name] = f"{name}: {explain(error) or error}"

    def _lacks(self, name: str, cause: str) -> None:
        self._lacks_plugin = True
        self.refused[name] = f"{name}: {cause}"

    def _checkpoint(self, rule: str) -> Any:
        return getattr(self._checkpoints, rule_name(rule, self._config.names))

    def _look_at(self, name: str) -> bool:
        """List the dataset's inputs and, if it is stale, set up its build.

        Returns False if the inputs turn out to lie in another dataset, which must come first.
        """
        ready_for_snakemake(self._config.result_of(name))
        target = Target(self._config, name, self._forced(name))
        if others := target.reads_from() - self._upstream[name]:
            self._upstream[name] |= others
            return False
        say(target.changes())
        target.warn_of_renaming()
        if not target.up_to_date or target.unpublished:
            if not (self._invocation.uses_conda or self._invocation.host.cluster):
                for component in target.dataset.converters:  # its jobs have this very Python
                    if component.plugin:
                        component.implementation()
            if self._invocation.touches:
                raise BuildError("--touch cannot stand in for a build. Run without it.")
            context = target.context(self._raw, self._invocation.host)
            if self._invocation.executes:
                self._try_places(name)
                self.locks.enter_context(lock.for_build(target.cache, target.result))
                target.start(Build(self._paths.build(name)), context)
                if self._invocation.runs_jobs_here and not self.server:
                    self.server = fork_server.start(MARKERS, self._paths.build(name))
            elif self._invocation.dry_run and (work := target.forecast()):
                say(work)
            self.contexts[name] = context
        self.targets[name] = target
        return True

    def _try_places(self, first: str) -> None:
        """Check that every wanted dataset can be published, before the first job of any."""
        for name in sorted(self._config.datasets.keys() & self._wanted - self._place_tried):
            self._place_tried.add(name)
            if publish := self._config.datasets[name].publish:
                try:
                    History(publish.place_of(name)).check_writable()
                except BuildError as error:
                    self._refuse(name, str(error), first)

    def _forced(self, name: str) -> list[str]:
        """The stages whose work is to be done again: as in Snakemake, all from a forced one on."""
        rules = {rule_name(stage, self._config.names): stage for stage in STAGES}
        first = next((rules[rule] for rule in rules if self._invocation.forces(rule)), None)
        if not first and self._invocation.forces(name, *self._paths.of_result(name)):
            first = "write_indexes"
        return stages_from(first) if first else []

    def _refuse(self, name: str, cause: str, looking_at: str | None = None) -> None:
        """Stop Snakemake, or note that a job must fail for this dataset.

        Once jobs may be running, or are to go on regardless, only a job can fail.
        """
        at = looking_at or name
        waited = self._config.datasets[at].needs or self._upstream[at] & self.contexts.keys()
        if not (self._invocation.executes and (waited or self._invocation.keeps_going)):
            stop(f"{name}: {cause}")
        self.refused[name] = f"{name}: {cause}"
