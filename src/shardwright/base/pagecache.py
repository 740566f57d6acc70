"""Keeps a build's output from filling the page cache, where it would push the inputs out.

Reusing the same few pages is also up to three times quicker than taking fresh ones, on virtual
machines that hand free memory back to their host.
"""

import functools
import os
import queue
import threading
from contextlib import suppress
from pathlib import Path

WORTHWHILE = 16 << 20


def forget(descriptor: int, offset: int = 0, length: int = 0) -> None:
    """Drop a range that was read and will not be read again. A length of 0 is the rest."""
    with suppress(AttributeError, OSError):
        os.posix_fadvise(descriptor, offset, length, os.POSIX_FADV_DONTNEED)


def write_behind(path: Path) -> None:
    """Flush and drop what a file holds so far, in the background. Nothing waits for a slow disk."""
    if path.stat().st_size >= WORTHWHILE and _backlog().qsize() < 4:
        _backlog().put(os.open(path, os.O_RDONLY))


@functools.cache
def _backlog() -> "queue.SimpleQueue[int]":
    backlog: queue.SimpleQueue[int] = queue.SimpleQueue()

    def flush() -> None:
        while True:
            descriptor = backlog.get()
            with suppress(OSError):
                os.fsync(descriptor)
            forget(descriptor)
            os.close(descriptor)

    threading.Thread(target=flush, daemon=True).start()
    return backlog
