"""Runs Snakemake with its own output hidden, and follows the build by the files of its jobs."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from shardwright.config.stages import STAGES
from shardwright.storage.build import Build, build_folders
from shardwright.util.locations import MESSAGES_VARIABLE, WORK_LINKS
from shardwright.util.words import inert

POLL_SECONDS = 0.25
LOG_LINES = 40


class Activity(NamedTuple):
    """How far one stage of one build has come."""

    title: str
    tasks: int
    bytes: int
    tasks_done: int
    bytes_done: int


class BuildProcess:
    """A running Snakemake, with its messages and progress."""

    def __init__(self, command: Sequence[str]) -> None:
        self._earlier = self._builds()
        self._finished: set[tuple[Path, str]] = set()
        self._messages = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._command = command
        self._start()

    def _start(self) -> None:
        self.said = ""
        environment = os.environ | {MESSAGES_VARIABLE: self._messages.name}
        self.snakemake = subprocess.Popen(
            self._command, stdout=self._log, stderr=self._log, env=environment
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._messages.close()
        self._log.close()

    def messages(self) -> Iterator[str]:
        """Yield the new messages, often none, a few times a second until Snakemake ends.

        A build that found damage in its cache, and set that aside, is run once more.
        """
        yield from self._follow()
        if self.snakemake.returncode == 1 and any(
            Build(folder).found_damage.exists() for folder in self._builds() - self._earlier
        ):
            yield "Making the damaged files again.\n"
            self._start()
            yield from self._follow()

    def _follow(self) -> Iterator[str]:
        running = True
        while running:
            with suppress(subprocess.TimeoutExpired):
                self.snakemake.wait(POLL_SECONDS)
            running = self.snakemake.poll() is None
            text = self._messages.read()
            self.said += text
            yield text

    def stop(self) -> None:
        """Interrupt Snakemake. In a notebook, Ctrl-C may not reach it by itself."""
        with suppress(subprocess.TimeoutExpired):
            self.snakemake.wait(1)
        self.snakemake.send_signal(signal.SIGINT)
        self.snakemake.wait()

    def causes(self) -> list[str]:
        """The error messages that the driver printed at the end."""
        return [cause.strip() for cause in f"\n{self.said}".split("\nError: ")[1:]]

    def end_of_log(self) -> str:
        self._log.seek(0)
        return inert("".join(self._log.readlines()[-LOG_LINES:]))

    def activities(self) -> Iterator[Activity]:
        """The progress of each stage that has begun. A finished one is given once more."""
        for folder in sorted(self._builds() - self._earlier):
            for stage in STAGES.values():
                if not stage.activity or (folder, stage.name) in self._finished:
                    continue
                build = Build(folder)
                if (finished := build.finished(stage.name)) is None:
                    continue
                jobs = build.jobs(stage.name)
                tasks, size = sum(job.tasks for job in jobs), sum(job.bytes for job in jobs)
                if len(finished) >= tasks:
                    self._finished.add((folder, stage.name))
                title = f"{folder.parent.name}: {stage.activity}"
                yield Activity(title, tasks, size, len(finished), sum(finished.values()))

    def _builds(self) -> set[Path]:
        links = Path().glob(WORK_LINKS)
        return {folder.resolve() for link in links for folder in build_folders(link)}
