"""Work on several threads whose results come in order, so that no byte depends on their number."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice, repeat, takewhile
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def ahead(
    pool: Executor, work: Callable[[T], R], items: Iterable[T], depth: int
) -> Generator[R, None, None]:
    """Like `pool.map`, but never more than `depth` items ahead of its reader."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def read_ahead(items: Iterable[T], depth: int) -> Iterator[T]:
    """Yield the items, while a thread makes the next `depth` of them."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as thread:
        boxes = ahead(thread, lambda _: list(islice(iterator, 1)), repeat(None), depth)
        with closing(boxes):
            for box in takewhile(bool, boxes):
                yield box.pop()


def in_order(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """As `map`, running at most two items a thread ahead. It pays where `work` frees the GIL."""
    if threads <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from ahead(pool, work, items, 2 * threads - 1)
