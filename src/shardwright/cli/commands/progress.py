"""Shows a running build: as bars on a terminal, and elsewhere as a few lines."""

import os
import signal
import time
from collections.abc import Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from shardwright.cli.api.process import Activity, BuildProcess
from shardwright.util.words import size_text

LINE_SECONDS = 30
"""Without a terminal, how often a stage that is getting on gets a line."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Go on in silence, as with `| head`. Leaving would leave Snakemake building unseen."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def run_with_progress(command: Sequence[str]) -> int:
    """Run Snakemake, show its progress, and return its exit status.

    Its own output shows only if it fails for a cause that nothing else gave.
    """
    console = _Console(stderr=True)
    display = ProgressDisplay(console)
    with BuildProcess(command) as process:

        def stop(number: int, _: object) -> None:
            """Snakemake needs time to end its jobs. Ctrl-C reaches it by itself."""
            display.interrupt(number)
            if number == signal.SIGTERM:
                process.snakemake.terminate()

        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
        with display.bars:
            for text in process.messages():
                display.update(list(process.activities()))
                if text:
                    console.out(text, end="", highlight=False)
        if display.stopped_by:
            console.out("Stopped. The same command goes on from here.", highlight=False)
            return 128 + display.stopped_by
        code = process.snakemake.returncode
        if code and not process.causes():
            console.out(process.end_of_log(), highlight=False)
    return code if code >= 0 else 128 - code


class ProgressDisplay:
    def __init__(self, console: Console) -> None:
        self._console = console
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=24),
            TextColumn("{task.fields[status]}", markup=False),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        self.stopped_by = 0
        """The number of the signal."""
        self._rows: dict[str, TaskID] = {}
        self._began: dict[str, float] = {}
        self._last_line: dict[str, tuple[float, int]] = {}
        """When each stage last got a line, and how far it was."""
        self._overall = self.bars.add_task("working", total=None, status="")
        self._start = time.monotonic()

    def interrupt(self, signal_number: int) -> None:
        self.stopped_by = signal_number
        self.bars.update(self._overall, description="stopping")

    def update(self, activities: Sequence[Activity]) -> None:
        now = time.monotonic()
        self.bars.update(self._overall, status=_duration(now - self._start))
        for one in activities:
            if one.title not in self._rows:
                self._rows[one.title] = self.bars.add_task(one.title, status="")
                self._began[one.title], self._last_line[one.title] = now, (now, 0)
            status = _status(one, now - self._began[one.title])
            total, done = one.bytes + one.tasks, one.bytes_done + one.tasks_done
            self.bars.update(self._rows[one.title], total=total, completed=done, status=status)
            then, before = self._last_line[one.title]
            due = done == total or (now - then > LINE_SECONDS and done > before)
            if due and self.bars.disable:
                self._last_line[one.title] = now, done
                self._console.out(f"{one.title} {status}", highlight=False)


def _status(activity: Activity, seconds: float) -> str:
    status, done = f"{activity.tasks_done:,}/{activity.tasks:,}", activity.bytes_done
    if done and seconds > 0.2:
        status += f"  {size_text(done / seconds)}/s"
        if done < activity.bytes:
            status += f"  {_duration(seconds * (activity.bytes - done) / done)} left"
    return status


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}"
