"""Runs a step on blocks of one input in several processes, to get around the GIL."""

import atexit
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.util.errors import BuildError
from shardwright.util.threads import ahead

Block = tuple[str, int, pa.RecordBatch]
"""Its input's name, its number there, and its rows."""
Done = tuple[list[pa.RecordBatch], Ledger]
Work = Callable[[Block], Done]

_work: Work


class Workers:
    """A pool of processes that lasts as long as the job, so that each loads a model once."""

    def __init__(self, count: int, work: Work) -> None:
        """Each process gets a copy of `work`."""
        # A library's sums may depend on its threads, and a lone worker would have one.
        os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")})
        spawn = multiprocessing.get_context("spawn")  # Arrow and torch do not survive a fork
        self._pool = ProcessPoolExecutor(count, spawn, _start_worker, (work,))
        self._depth = 2 * count
        # A pool that is collected just before the exit races with Python's own clean-up.
        atexit.register(self._pool.shutdown)

    def map(self, blocks: Iterable[Block]) -> Iterator[Done]:
        # A slice would take its whole buffer along.
        compact = ((name, number, pa.concat_batches([rows])) for name, number, rows in blocks)
        try:
            yield from ahead(self._pool, _run_block, compact, self._depth)
        except BrokenProcessPool:
            raise BuildError(
                "A process of a `python` step died, perhaps for lack of memory. Use fewer "
                "`--cores`, or remove the step's `all_cores`."
            ) from None


def _start_worker(work: Work) -> None:
    global _work
    _work = work
    end_with_parent()


def end_with_parent() -> None:
    """End this worker when its job ends, also if that is killed."""
    threading.Thread(target=_die_with, args=[multiprocessing.parent_process()], daemon=True).start()


def _die_with(job: Any) -> None:
    job.join()
    os._exit(1)


def _run_block(block: Block) -> Done:
    return _work(block)
