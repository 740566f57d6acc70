"""Gives each job on a host a GPU of its own. Snakemake only counts them; it assigns none."""

import fcntl
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from shardwright.workflow.job import Job
from shardwright.workflow.local_gpus import local_gpus

RETRY_SECONDS = 1


@contextmanager
def own_gpu(on_wait: Callable[[], None]) -> Iterator[None]:
    """Leave one free GPU visible to this process. Enter it before importing torch."""
    gpus = local_gpus()
    if len(gpus) < 2:  # nothing to choose; and under Slurm, every job's one GPU may be "0"
        yield
        return
    with claim(gpus, Path(tempfile.gettempdir()), on_wait) as gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
        yield


@contextmanager
def gpu_for_steps(job: Job) -> Iterator[None]:
    """A step that wants a GPU sees the job's own GPU, or none if the job was given none."""
    if job.stage not in job.build.dataset.gpu_stages:
        yield
    elif job.build.context["step_gpus"]:
        with own_gpu(lambda: job.tell(f"every GPU is in use, so a {job.stage} job waits for one")):
            yield
    else:
        if local_gpus():
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        yield


@contextmanager
def claim(gpus: Sequence[str], folder: Path, on_wait: Callable[[], None]) -> Iterator[str]:
    """Hold the first GPU that is free, or that becomes so. A killed job frees its GPU too."""
    waiting = False
    while True:
        for gpu in gpus:
            name = f"shardwright-{os.getuid()}-gpu-{gpu.replace('/', '-')}.lock"
            with (folder / name).open("ab") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield gpu
                return
        if not waiting:
            on_wait()
            waiting = True
        time.sleep(RETRY_SECONDS)
