"""Work in several processes whose results come in order, for code that holds the GIL."""

import atexit
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import Any, Generic, TypeVar

from shardwright.util.errors import BuildError
from shardwright.util.threads import ahead

T = TypeVar("T")
R = TypeVar("R")

_work: Callable[[Any], Any]


class Workers(Generic[T, R]):
    """A pool of processes that lasts as long as the job, so that each starts only once."""

    def __init__(self, count: int, work: Callable[[T], R], owner: str) -> None:
        """Each process gets a copy of `work`. `owner` is what an error says that they work for."""
        spawn = multiprocessing.get_context("spawn")  # Arrow and torch do not survive a fork
        self._pool = ProcessPoolExecutor(count, spawn, start_worker, (work,))
        self._depth, self._owner = 2 * count, owner
        # A pool that is collected just before the exit races with Python's own clean-up.
        atexit.register(self._pool.shutdown)

    def map(self, items: Iterable[T], chunk_size: int = 1) -> Iterator[R]:
        """A process takes `chunk_size` items at once, as each message costs about 0.4 ms."""
        rest = iter(items)
        chunks = iter(lambda: list(islice(rest, chunk_size)), [])
        try:
            for results in ahead(self._pool, _do_each, chunks, self._depth):
                yield from results
        except BrokenProcessPool:
            raise BuildError(
                f"A process of {self._owner} died, perhaps for lack of memory. Use fewer "
                "`--cores`, and run the command again."
            ) from None


def start_worker(work: Callable[[Any], Any]) -> None:
    """Set up a process of a pool. It ends when its job ends, also if that is killed."""
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    threading.Thread(target=_die_with, args=[multiprocessing.parent_process()], daemon=True).start()
    gc.freeze()  # what imports made lives until the end, so no collection need look at it


def do_work(item: Any) -> Any:
    return _work(item)


def _do_each(items: list[Any]) -> list[Any]:
    return [_work(item) for item in items]


def _die_with(job: Any) -> None:
    job.join()
    os._exit(1)
