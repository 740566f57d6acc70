"""What every job does around its stage: arguments, threads, the log, and errors."""

import argparse
import ctypes
import gc
import importlib
import logging
import os
import resource
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from shardwright.config.stages import STAGES
from shardwright.storage.build import Build, Task
from shardwright.storage.stage_files import T, Tasks
from shardwright.util.errors import explain, without_secrets
from shardwright.util.locations import say
from shardwright.util.words import inert, one_line

log = logging.getLogger("shardwright")

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
NOTABLE_SECONDS, QUIET_SECONDS = 0.01, 15
THREAD_LIMITS = (
    "OMP_NUM_THREADS",  # Arrow and torch read this one too
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "ARROW_IO_THREADS",
    "RAYON_NUM_THREADS",
    "LANCE_CPU_THREADS",
    "TOKIO_WORKER_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


@dataclass(frozen=True)
class Job:
    build: Build
    stage: str
    number: int = 0
    threads: int = 1
    memory_mb: int = 2000

    def tasks(self, kind: Tasks[T]) -> Iterator[Task[T]]:
        """The job's tasks that are still to do: a retry skips those that were finished."""
        tasks, last_word = self.build.tasks(kind, self.number), time.monotonic()
        with self.build.progress(self.stage, self.number) as note_finished:
            for done, task in enumerate(tasks, 1):
                if self.build.cache.lookup(task.entry) is None:
                    started = time.monotonic()
                    yield task
                    if (seconds := time.monotonic() - started) >= NOTABLE_SECONDS:
                        log.info("Made %s in %.2f s", task.entry, seconds)
                note_finished(task)
                if time.monotonic() - last_word > QUIET_SECONDS:
                    last_word = time.monotonic()
                    place = f"{self.build.name}: {self.stage} {self.number}"
                    print(f"{place}: {done} of {len(tasks)}", flush=True)

    def tell(self, message: str) -> None:
        """Say something that the user should see, and that the summary cannot hold."""
        message = one_line(message)
        log.info("%s", without_secrets(message))
        say(f"{self.build.name}: {message}")


def main() -> Job:
    """Run the function `run` of `shardwright.workflow.stages.<stage>`, and exit if it fails."""
    parser = argparse.ArgumentParser(description="Run one job of a build.")
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("build", type=Path, help="its folder, work/<name>/build-<id>.shardwright")
    parser.add_argument("job", type=int, nargs="?", default=0, help="the job's number")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--memory", type=int, default=Job.memory_mb, help="in MB, for queries")
    parser.add_argument("--log", type=Path, help="where the details go (default: the terminal)")
    parser.add_argument("--benchmark", type=Path, help="a file for the job's time and memory")
    arguments = parser.parse_args()
    stage, started = arguments.stage, time.monotonic()

    prepare_imports(arguments.threads)
    if arguments.threads == 1:  # not in `prepare_imports`: all jobs would inherit the fork server's
        _share_one_heap()
    if stage == "fetch_model":
        # transformers spends seconds importing torch if it can, and a tokenizer does not need it.
        sys.modules["torch"] = None  # type: ignore[assignment]
        os.environ["TRANSFORMERS_NO_ADVISORY_WARNINGS"] = "1"
    _start_log(arguments.log)
    build = Build(arguments.build.resolve())
    job = Job(build, stage, arguments.job, arguments.threads, arguments.memory)
    cause = job.build.folder / "errors" / f"{stage}-{job.number}"
    cause.unlink(missing_ok=True)
    log.info("%s job %d, with %d threads", stage, job.number, job.threads)
    try:
        module = importlib.import_module(f"shardwright.workflow.stages.{stage}")
        spare_pandas()
        gc.freeze()  # what imports made lives until the end, so no collection need look at it
        gc.set_threshold(100_000)  # a batch makes many lists, which die with it
        gc.enable()
        module.run(job)
        if arguments.benchmark:
            _write_benchmark(arguments.benchmark, time.monotonic() - started)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        message = f"{job.build.cache.root.name}: {explain(error) or traceback.format_exc()}"
        if isinstance(error, MemoryError):  # queries keep within `mem_mb`, also on one machine
            message += f" For example: `--set-resources {stage}:mem_mb={4 * job.memory_mb}`."
        message = inert(without_secrets(message))
        log.error("%s", message)
        try:
            cause.write_text(message)
        except OSError:  # a full disk may be the very cause
            say(f"Error: {message}")
        sys.exit(1)
    return job


def prepare_imports(threads: int) -> None:
    """Set what libraries read when they are imported, and resize the pools of those that are."""
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads)))
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # or idle threads spin for 0.1 s
    if threads > 1 and "pyarrow" in sys.modules:  # the fork server imports them with one
        from threadpoolctl import threadpool_limits

        threadpool_limits(threads)
        sys.modules["pyarrow"].set_cpu_count(threads)
        sys.modules["pyarrow"].set_io_thread_count(threads)
    _keep_freed_memory()
    gc.disable()  # imports make no garbage


def _write_benchmark(path: Path, seconds: float) -> None:
    """Write the job's time and memory, with the columns and units of Snakemake's `benchmark:`.

    That directive would measure the fork server's client. `max_rss` is the peak of this process
    plus that of its largest child.
    """
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    cpu = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    rss_per_mb = 2**20 if sys.platform == "darwin" else 2**10
    row = {
        "s": round(seconds, 4),
        "h:m:s": timedelta(seconds=int(seconds)),
        "max_rss": round(sum(usage.ru_maxrss for usage in usages) / rss_per_mb, 2),
        **dict.fromkeys(["max_vms", "max_uss", "max_pss"], "NA"),
        "io_in": round(sum(usage.ru_inblock for usage in usages) / 2048, 2),
        "io_out": round(sum(usage.ru_oublock for usage in usages) / 2048, 2),
        "mean_load": round(100 * cpu / seconds, 2),
        "cpu_time": round(cpu, 2),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\t".join(row) + "\n" + "\t".join(map(str, row.values())) + "\n")


def _keep_freed_memory() -> None:
    """Tell the allocators to keep freed memory.

    Allocators would otherwise return each batch's buffers, and fault them in for the next.
    """
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "-1")  # Arrow's
    with suppress(AttributeError):  # glibc's, for NumPy and bytes
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 128 << 20)


def _share_one_heap() -> None:
    """Keep glibc from giving each of a library's threads a heap, in which it keeps freed memory."""
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def spare_pandas() -> None:
    """Keep Arrow from importing pandas on first use.

    That takes a third of a job's start-up. Arrow gives up once it has looked and not found it, but
    still imports pandas for a call that needs it.
    """

    class NoPandas:
        def find_spec(self, name: str, *_: object) -> None:
            if name == "pandas":
                raise ModuleNotFoundError(name)

    if "pyarrow" in sys.modules:
        sys.meta_path.insert(0, NoPandas())
        try:
            sys.modules["pyarrow"].array([0])
        finally:
            del sys.meta_path[0]


def _start_log(path: Path | None) -> None:
    logging.raiseExceptions = False
    terminal = logging.StreamHandler()
    log.addHandler(terminal)
    log.setLevel(logging.INFO)
    log.propagate = False
    if path:
        terminal.setLevel(logging.WARNING)
        with suppress(OSError):
            file = logging.FileHandler(path)
            file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
            log.addHandler(file)
