"""One build of one dataset: the folder through which its jobs talk. Standard library only.

    work/<name>/build-<id>.shardwright/
        context.json         the config as it was when the build started, and what the driver found
        jobs/<stage>.json    the label and size of each job of a stage; Snakemake reads these
        done/, logs/         one stamp and one log a job
        progress/            the tasks that each job has finished
        errors/              the cause of each failure, as the user will see it
        scratch/             job lists, table slices, plans and drafts; gone after publishing

What may hold an input's URL, and so a password, can be read by its owner alone.
The id is new each time, so nothing that Snakemake remembers or half wrote is ever trusted.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple

from shardwright.config.dataset import Dataset
from shardwright.config.load import load_config
from shardwright.config.top import Config
from shardwright.storage.cache.entries import Cache, safe_label
from shardwright.storage.inputs.listing import Listing
from shardwright.storage.stage_files import LISTING, BuildContext, StageFile, T, Tasks
from shardwright.util.dealing import deal
from shardwright.util.files import (
    digest,
    finish_removals,
    read_json,
    remove,
    write_json,
)

JOB_BYTES = 16 * 10**9
"""Above this much data, a job is split even when there are enough jobs already."""
SUBMISSION_BYTES = 200 * 10**6
"""The least work that is worth a cluster job of its own."""
TASK_BYTES = 10**6
"""What a task costs besides its data, for sharing tasks out."""
FEW = 4
"""Tasks a core, below which each task is a job."""


class Task(NamedTuple, Generic[T]):
    """The making of one cache entry."""

    entry: str
    bytes: int
    details: T
    label: str | None = None
    """What it works on, where the entry's name does not tell."""


class JobSize(NamedTuple):
    label: str
    """Its wildcard: the first task's label, and how many others there are, as in `000.zip+47`."""
    tasks: int
    bytes: int
    largest: int
    peers: int
    """How many jobs share the work with it, itself included."""


def build_folder(cache: Path, build_id: str) -> Path:
    """The folder of one build. Its name proves that it is ours."""
    return cache / f"build-{build_id}.shardwright"


def build_folders(work: Path, dataset: str = "*") -> list[Path]:
    return sorted(work.glob(str(build_folder(Path(dataset), "*"))))


def remove_builds(cache: Path) -> None:
    finish_removals(cache)
    for folder in build_folders(cache.parent, cache.name):
        remove(folder)


class Build:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scratch = folder / "scratch"
        self.context_file = folder / "context.json"
        self.found_damage = folder / "found-damage"
        """It exists if the build failed for a cause that the next one mends."""
        self.scan_again = folder / "scan-again"
        """It exists if `scan` needs a second round, as some inputs' types were not yet known."""
        self.cache = Cache(folder.parent, self.scratch)
        self.id = folder.stem.removeprefix("build-")

    def start(self, context: BuildContext, listing: Listing) -> None:
        for name in ("jobs", "errors", "progress", "scratch"):
            (self.folder / name).mkdir(parents=True)
        self.save(LISTING, listing.to_json())
        write_json(self.context_file, context, private=True)

    @cached_property
    def context(self) -> BuildContext:
        return read_json(self.context_file)

    @property
    def name(self) -> str:
        return self.context["name"]

    @cached_property
    def config(self) -> Config:
        return load_config(self.context["config"])

    @property
    def dataset(self) -> Dataset:
        return self.config.datasets[self.name]

    @property
    def result(self) -> Path:
        return self.config.result_of(self.name).resolve()

    @cached_property
    def listing(self) -> Listing:
        return Listing.from_json(self.load(LISTING))

    def save(self, file: StageFile[T], value: T) -> None:
        write_json(self.scratch / f"{file.name}.json", value, private=True)

    def load(self, file: StageFile[T]) -> T:
        return read_json(self.scratch / f"{file.name}.json")

    def slice_file(self, part: str) -> Path:
        """Where `scan` leaves the table rows of a part that is to be made."""
        return self.scratch / f"slice-{digest(part)}.arrow"

    def schedule(
        self,
        kind: Tasks[T],
        tasks: Sequence[Task[T]],
        jobs: int | None = None,
        least_bytes: float = 0,
        again: bool = False,
        ranks: Mapping[str, int] | None = None,
    ) -> None:
        """Share out the tasks whose entries are missing among a stage's jobs.

        Less work than `least_bytes` is not worth a job of its own. The second round of `scan`
        schedules `again`: its jobs come after those of the first. Tasks whose entries have `ranks`
        stay with their neighbours: see `deal`.
        """
        unique = {task.entry: task for task in tasks}.values()
        missing = [task for task in unique if self.cache.lookup(task.entry) is None]
        groups = self._group(missing, jobs, least_bytes, ranks)
        earlier = self._job_list(kind.stage, again=False) if again else []
        sizes: list[JobSize] = []
        for group, label in zip(groups, _labels(groups, again), strict=True):
            number, loads = len(earlier) + len(sizes), [task.bytes for task in group]
            write_json(self.scratch / f"{kind.stage}-{number}.json", group, private=True)
            sizes.append(JobSize(label, len(group), sum(loads), max(loads), len(groups)))
        write_json(self._job_file(kind.stage, again), sizes)

    def _group(
        self,
        tasks: list[Task[T]],
        jobs: int | None,
        least_bytes: float,
        ranks: Mapping[str, int] | None,
    ) -> list[list[Task[T]]]:
        """Deal the tasks out among jobs.

        Starting a job costs more than a small task, so many tasks share a few jobs. A few tasks get
        a job each, as they are too few for fixed shares to come out even.
        """
        if jobs is None and (size := self.config.inputs_per_job):
            return [tasks[start : start + size] for start in range(0, len(tasks), size)]
        total = sum(task.bytes + TASK_BYTES for task in tasks)
        if self.context["cluster"]:
            jobs = min(jobs or self.context["jobs"], math.ceil(total / SUBMISSION_BYTES))
        elif jobs is None:
            jobs = len(tasks) if len(tasks) < FEW * self.context["jobs"] else self.context["jobs"]
        if least_bytes:
            data = sum(task.bytes + TASK_BYTES // 20 for task in tasks)
            jobs = min(jobs, math.ceil(data / least_bytes))
        jobs = max(jobs, math.ceil(total / JOB_BYTES))
        loads = [task.bytes + TASK_BYTES for task in tasks]
        return deal(tasks, loads, jobs, [ranks[task.entry] for task in tasks] if ranks else ())

    def jobs(self, stage: str, again: bool = True) -> list[JobSize]:
        """The stage's jobs that are scheduled so far. A job's number is its place in this list."""
        # Not before its stamp is there: a network file system remembers that a file was absent.
        scanned_again = again and (self.folder / "done/scan/2").exists()
        second_round = self._job_list(stage, again=True) if scanned_again else []
        return self._job_list(stage, again=False) + second_round

    def _job_list(self, stage: str, again: bool) -> list[JobSize]:
        file = self._job_file(stage, again)
        return [JobSize(*size) for size in read_json(file)] if file.exists() else []

    def _job_file(self, stage: str, again: bool) -> Path:
        return self.folder / "jobs" / (f"{stage}-again.json" if again else f"{stage}.json")

    def tasks(self, kind: Tasks[T], job: int) -> list[Task[T]]:
        return [Task(*task) for task in read_json(self.scratch / f"{kind.stage}-{job}.json")]

    def errors(self) -> list[str]:
        """The causes that failed jobs gave."""
        texts = (file.read_text() for file in sorted(self.folder.glob("errors/*")))
        return list(filter(None, texts))

    @contextmanager
    def progress(self, stage: str, job: int) -> Iterator[Callable[[Task[Any]], object]]:
        """Note that a job has started, and give a function that notes each finished task."""
        with (self.folder / "progress" / f"{stage}-{job}").open("a", buffering=1) as file:
            yield lambda task: file.write(f"{task.entry} {task.bytes}\n")

    def finished(self, stage: str) -> dict[str, int] | None:
        """The bytes of each finished task, or None if no job of the stage has started."""
        texts = [file.read_text() for file in self.folder.glob(f"progress/{stage}-*")]
        lines = (line for text in texts for line in re.findall(r"(\S+) (\d+)\n", text))
        return {entry: int(size) for entry, size in lines} if texts else None


def _labels(groups: Sequence[Sequence[Task[Any]]], again: bool) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for group in groups:
        first = min(task.label or Path(task.entry).name.rpartition("-")[0] for task in group)
        label = (safe_label(first) or "_") + (f"+{len(group) - 1}" if len(group) > 1 else "")
        if again:
            label += "~again"
        seen[label.lower()] += 1
        # Snakemake takes a wildcard that ends in many repeats for a rule that feeds itself.
        plain = seen[label.lower()] == 1 and not re.search(r"(.+)\1{9}$", label)
        yield label if plain else f"{label}~{seen[label.lower()]}"
