"""Shows a running build on a terminal, from the files that its jobs keep in their run folders."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from shardwright.base.locations import MESSAGES_VARIABLE, WORK_LINK
from shardwright.base.stages import STAGES
from shardwright.base.words import inert, size_text
from shardwright.jobs.build import Build


def run_with_progress(command: list[str]) -> int:
    """Run Snakemake with its own output hidden, unless it fails for a cause that no job gave."""
    console = Console(stderr=True)
    with (
        tempfile.NamedTemporaryFile("r") as messages,
        tempfile.TemporaryFile("w+", errors="replace") as output,
    ):
        board, said = Board(console), []

        def pass_on() -> None:
            if text := messages.read():
                said.append(text)
                console.out(text, end="", highlight=False)

        environment = os.environ | {MESSAGES_VARIABLE: messages.name}
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
        # Ctrl-C reaches Snakemake by itself, which then needs time to cancel its jobs.
        signal.signal(signal.SIGINT, lambda *_: board.interrupt())
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        with board.progress:
            while process.poll() is None:
                pass_on()
                board.update()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.25)
        pass_on()
        if board.interrupted:
            console.out("Stopped. The same command goes on from here.", highlight=False)
            return 130
        if process.returncode and "Error: " not in "".join(said):
            output.seek(0)
            console.out(inert("".join(output.readlines()[-40:])), highlight=False)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


class Board:
    def __init__(self, console: Console) -> None:
        self.progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=24),
            TextColumn("{task.fields[status]}", markup=False),
            console=console,
            transient=True,
        )
        self.interrupted = False
        self._earlier = set(self._runs())
        self._rows: dict[tuple[Path, str], TaskID] = {}
        self._began: dict[tuple[Path, str], float] = {}
        self._overall = self.progress.add_task("working", total=None, status="")
        self._start = time.monotonic()

    def interrupt(self) -> None:
        self.interrupted = True
        self.progress.update(self._overall, description="stopping")

    def update(self) -> None:
        self.progress.update(self._overall, status=_duration(time.monotonic() - self._start))
        for folder in sorted(set(self._runs()) - self._earlier):
            for stage in (stage.name for stage in STAGES.values() if stage.activity):
                with suppress(OSError):  # not scheduled yet
                    self._update(Build(folder), stage)

    def _runs(self) -> list[Path]:
        return [folder.resolve() for folder in WORK_LINK.glob("*/runs/*")]

    def _update(self, build: Build, stage: str) -> None:
        row, jobs = (build.folder, stage), build.jobs(stage)
        if row in self._rows and self.progress.tasks[self._rows[row]].finished:
            return
        if (finished := build.finished(stage)) is None:
            return
        if row not in self._rows:
            self._rows[row] = self.progress.add_task(
                f"{build.name}: {STAGES[stage].activity}", status=""
            )
            self._began[row] = time.monotonic()
        tasks, size = sum(job.tasks for job in jobs), sum(job.bytes for job in jobs)
        done, seconds = sum(finished.values()), time.monotonic() - self._began[row]
        status = f"{len(finished):,}/{tasks:,}"
        if done and seconds > 0.2:
            status += f"  {size_text(done / seconds)}/s"
            if done < size:
                status += f"  {_duration(seconds * (size - done) / done)} left"
        self.progress.update(
            self._rows[row], total=size + tasks, completed=done + len(finished), status=status
        )


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}"
