"""The one object that the Snakefile holds."""

import atexit
import gc
import threading
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from shardwright.config.load import Raw, load_config
from shardwright.config.registry import REGISTRIES
from shardwright.config.stages import rule_name
from shardwright.storage.build import Build
from shardwright.storage.result.summary import summarise
from shardwright.util.errors import BuildError
from shardwright.util.locations import say, stop
from shardwright.workflow.driver.goals import Goals, InputFunction
from shardwright.workflow.driver.invocation import BUILD_VARIABLE, Invocation, handle_sigterm_aside
from shardwright.workflow.driver.jobs import Jobs
from shardwright.workflow.driver.paths import Paths


class Driver:
    variable = BUILD_VARIABLE

    def __init__(self, workflow: Any, config: Raw, checkpoints: Any, snakefile: Path) -> None:
        """Load the config. The first three arguments are the Snakefile's own objects."""
        self.invocation = invocation = Invocation(workflow, snakefile)
        if invocation.has_flag("--delete-all-output"):
            stop(
                "--delete-all-output would delete a dataset's manifest and leave its shards. "
                "Delete the dataset's folder, and run `shardwright clean` for its cache."
            )
        try:
            raw = invocation.config(config)
            self.config = load_config(raw)
        except BuildError as error:
            stop(str(error))
        for folder in (Path(), self.config.cache_of(""), self.config.result_of("")):
            path = str(folder.resolve())
            if path != path.encode(errors="replace").decode():
                stop(f"A name in {path} is not UTF-8, which Arrow needs. Rename that folder.")
        self.reporting = invocation.has_flag("--report", "--reporter")
        self.paths = Paths(self.config, invocation.build_id)
        self.goals = Goals(raw, self.config, invocation, self.paths, checkpoints)
        self.jobs = Jobs(self.config, invocation, self.paths, self.goals, checkpoints)
        if invocation.leads:
            handle_sigterm_aside()
            for registry in REGISTRIES:
                for clash in registry.clashes():
                    say(f"warning: {clash}")
            self.paths.make_link()
            atexit.register(self.goals.locks.close)
            atexit.register(self._last_words, Path.cwd())

    def rule_name(self, wanted: str) -> str:
        """The name that one of our rules gets. Within a user's workflow, `all` is left to them."""
        if wanted == "all" and (self.invocation.standalone or self.invocation.renames_rules()):
            return wanted
        return rule_name("all_datasets" if wanted == "all" else wanted, self.config.names)

    def target(self, *names: str) -> list[str | InputFunction]:
        """The input of a rule that stands for these datasets."""
        if self.reporting:
            return [file for name in names for file in self.paths.of_result(name, "report.html")]
        return [*self.goals.waits(*names)]

    def manifests(self, *names: str) -> list[str]:
        return [file for name in names for file in self.paths.of_result(name)]

    def unchanging(self, wildcards: Any) -> str:
        """An input for target rules, since a rule without any would always run."""
        return self.paths.marker("unchanging", fresh=False)

    def hurry(self) -> None:
        """Snakemake would linger for a second over its rate limiter's timers, which are moot."""
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()
        gc.freeze()  # and for half a second over collecting garbage

    def _done(self, stage: str, name: str) -> bool:
        return Path(self.paths.done(stage, name)).exists()

    def _last_words(self, folder: Path) -> None:
        """Print the summaries and the causes of failures, after Snakemake's own last lines."""
        causes = []
        with suppress(FileNotFoundError), chdir(folder):
            self.goals.install_finished()
            try:
                self.config.chosen(self.invocation.unknown_targets())
            except BuildError as error:
                causes.append(str(error))
            for name, target in self.goals.targets.items():
                built = name in self.goals.built
                sent = not target.unpublished or self._done("publish_version", name)
                if built:
                    place = str(target.history.place) if target.history and sent else None
                    say(f"\n{summarise(target.result, target.cache, place)}")
                if self.invocation.executes and not (built and sent):
                    causes += Build(self.paths.build(name)).errors() or target.trouble()
        if self.invocation.dry_run:
            for name in sorted(self.goals.waiting):
                say(f"{name}: its inputs are known only once what it waits for is built")
        for cause in dict.fromkeys([*self.goals.refused.values(), *causes]):
            say(f"\nError: {cause}\n")
