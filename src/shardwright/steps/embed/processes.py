"""Maps a function over items in forked processes, through files that they share.

PyTorch's own loader passes its batches through /dev/shm, of which Docker gives 64 MB. A pool's pipe
hangs if a process dies while it sends much. A few nameless files, which stay in the page cache as
they are overwritten, have neither fault.
"""

import multiprocessing
import pickle
import signal
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from itertools import cycle
from typing import Any, TypeVar

from shardwright.util.errors import BuildError
from shardwright.util.processes import do_work, start_worker
from shardwright.util.threads import ahead

T = TypeVar("T")
R = TypeVar("R")

FORK = multiprocessing.get_context("fork")
AHEAD = 4
"""Items that are under way for each process."""


@contextmanager
def in_processes(work: Callable[[T], R], items: Iterable[T], count: int) -> Iterator[Iterator[R]]:
    """Give `map(work, items)`. The forks are made on entry, so start no thread before that."""
    depth = AHEAD * count
    with ExitStack() as stack:
        # One more than `ahead` has under way, so a slot is read before its next turn.
        slots = [stack.enter_context(tempfile.TemporaryFile()).fileno() for _ in range(depth + 1)]
        pool = stack.enter_context(ProcessPoolExecutor(count, FORK, _start, (work,)))
        filled = map(_put, cycle(slots), items)
        try:
            with warnings.catch_warnings(action="ignore"):  # Lance's: the forks do not use it
                pool.submit(int).result()
            yield map(_take, ahead(pool, _run, filled, depth))
        except BrokenProcessPool:
            raise BuildError(
                "A process that decodes images for `embed` died, perhaps for lack of memory. Give "
                "the job fewer threads or more memory, and run the same command again."
            ) from None


def _put(slot: int, value: Any) -> int:
    """Store an item or its result in the file with this descriptor."""
    with open(slot, "wb", closefd=False) as file:
        file.seek(0)
        pickle.dump(value, file, protocol=5)
    return slot


def _take(slot: int) -> Any:
    with open(slot, "rb", closefd=False) as file:
        file.seek(0)
        return pickle.load(file)


def _start(work: Callable[[Any], Any]) -> None:
    start_worker(work)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the job ends its processes


def _run(slot: int) -> int:
    return _put(slot, do_work(_take(slot)))
