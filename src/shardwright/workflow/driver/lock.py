"""Keeps two builds apart. The lock of one that dies frees itself: there is no unlocking.

`flock` does that on one machine. Across machines it may only seem to, as with Lustre's
`localflock` and NFS's `local_lock`, or be missing. So the holder also leaves a claim beside the
lock: a file that it keeps rewriting. A claim that stands still was left by a build that died.
"""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shardwright.storage.cache.entries import safe_label
from shardwright.util.errors import BuildError
from shardwright.util.files import digest, sync_descriptor

BEAT_SECONDS = 1
DEAD_SECONDS = 10
"""How long another machine's claim must stand still."""


def cache_lock(cache: Path) -> Path:
    return cache / "lock"


@contextmanager
def for_build(cache: Path, result: Path) -> Iterator[None]:
    """Hold a build's locks. Two configs may share a result without sharing its cache."""
    of_result = Path(".snakemake/shardwright", f"{digest(str(result.resolve()))}.lock")
    with acquire(cache_lock(cache)), acquire(of_result):
        yield


@contextmanager
def acquire(path: Path) -> Iterator[None]:
    """Hold the lock during the block, or raise `BuildError` if another process has it."""
    path = path.absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    of_this_machine = f"{path.name}@{safe_label(socket.gethostname())}@"
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _busy(path, "here") from None
        except OSError:  # as on Lustre mounted `noflock`, or NFS without its lock service
            pass
        else:
            for dead in path.parent.glob(f"{of_this_machine}*"):
                dead.unlink(missing_ok=True)
        # Of two that start at once, at least one sees the other, as each claims before it looks.
        with _claiming(path.with_name(f"{of_this_machine}{os.getpid()}")) as own:
            for other in set(path.parent.glob(f"{path.name}@*@*")) - {own}:
                if _is_alive(other):
                    raise _busy(path, f"on {other.name.split('@')[-2]}")
                other.unlink(missing_ok=True)
            yield


def _busy(path: Path, where: str) -> BuildError:
    return BuildError(
        f"Another build is running {where}: it holds the lock {path}. Wait for it, or stop it."
    )


@contextmanager
def _claiming(claim: Path) -> Iterator[Path]:
    released = threading.Event()

    def beat() -> None:
        while not released.wait(BEAT_SECONDS):
            with suppress(OSError), claim.open("r+b", buffering=0) as file:
                file.write(b"%d" % time.time_ns())
                sync_descriptor(file.fileno())

    claim.touch()
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield claim
    finally:
        released.set()
        claim.unlink(missing_ok=True)


def _is_alive(claim: Path) -> bool:
    """Watch for a change. That needs no two clocks to agree."""
    with suppress(FileNotFoundError):
        first = claim.read_bytes()
        deadline = time.monotonic() + DEAD_SECONDS
        while time.monotonic() < deadline:
            time.sleep(BEAT_SECONDS / 4)
            if claim.read_bytes() != first:
                return True
    return False
