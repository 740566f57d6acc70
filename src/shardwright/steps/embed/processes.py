"""Maps a function over items in forked processes, through shared memory.

PyTorch's own loader passes its batches through /dev/shm, of which Docker gives 64 MB. An anonymous
mapping, which forks inherit, has no such limit.
"""

import mmap
import multiprocessing
import pickle
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import cycle
from typing import Any, TypeVar

from shardwright.steps.workers import end_with_parent
from shardwright.util.errors import BuildError
from shardwright.util.threads import ahead

T = TypeVar("T")
R = TypeVar("R")

FORK = multiprocessing.get_context("fork")
SLOT_BYTES = 16 << 20
AHEAD = 4
"""Items that are under way for each process."""

Parcel = tuple[int, Any]
"""The number of a slot, and the value itself if it did not fit there."""

_work: Callable[[Any], Any]
_slots: list[mmap.mmap]


@contextmanager
def in_processes(work: Callable[[T], R], items: Iterable[T], count: int) -> Iterator[Iterator[R]]:
    """Give `map(work, items)`. The forks are made on entry, so start no thread before that.

    Neither an item nor a result may be None.
    """
    depth = AHEAD * count
    # One more than `ahead` has under way, so a slot is read before its next turn.
    slots = [mmap.mmap(-1, SLOT_BYTES) for _ in range(depth + 1)]
    with ProcessPoolExecutor(count, FORK, _start, (work, slots)) as pool:
        parcels = (_put(slots, n, item) for n, item in zip(cycle(range(len(slots))), items))
        try:
            with warnings.catch_warnings(action="ignore"):  # Lance's: the forks do not use it
                pool.submit(int).result()
            yield (_take(slots, parcel) for parcel in ahead(pool, _run, parcels, depth))
        except BrokenProcessPool:
            raise BuildError(
                "A process that decodes images for `embed` died, perhaps for lack of memory. Give "
                "the job fewer threads or more memory, and run the same command again."
            ) from None


def _put(slots: list[mmap.mmap], number: int, value: Any) -> Parcel:
    slots[number].seek(0)
    try:
        pickle.dump(value, slots[number], protocol=5)
    except ValueError:  # too large, so it goes through the pool's pipe
        return number, value
    return number, None


def _take(slots: list[mmap.mmap], parcel: Parcel) -> Any:
    number, value = parcel
    return pickle.loads(slots[number]) if value is None else value


def _start(work: Callable[[Any], Any], slots: list[mmap.mmap]) -> None:
    global _work, _slots
    _work, _slots = work, slots
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the job ends its processes
    end_with_parent()


def _run(parcel: Parcel) -> Parcel:
    return _put(_slots, parcel[0], _work(_take(_slots, parcel)))
