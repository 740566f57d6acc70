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
    """Leave one free card visible to this process. Enter it before importing torch."""
    cards = local_gpus()
    if len(cards) < 2:  # nothing to choose; and under Slurm, every job's one card may be "0"
        yield
        return
    with claim(cards, Path(tempfile.gettempdir()), on_wait) as card:
        os.environ["CUDA_VISIBLE_DEVICES"] = card
        yield


@contextmanager
def gpu_for_steps(job: Job) -> Iterator[None]:
    """A step that wants a GPU sees the job's own card, or none if the job was given none."""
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
def claim(cards: Sequence[str], folder: Path, on_wait: Callable[[], None]) -> Iterator[str]:
    """Hold the first card that is free, or that becomes so. A killed job frees its card too."""
    waiting = False
    while True:
        for card in cards:
            name = f"shardwright-{os.getuid()}-gpu-{card.replace('/', '-')}.lock"
            with (folder / name).open("ab") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield card
                return
        if not waiting:
            on_wait()
            waiting = True
        time.sleep(RETRY_SECONDS)
