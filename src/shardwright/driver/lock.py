"""Keeps two builds apart. The kernel frees the lock of one that dies: there is no unlocking."""

import fcntl
from pathlib import Path
from typing import BinaryIO

from shardwright.base.errors import BuildError
from shardwright.base.files import digest
from shardwright.base.locations import say


def cache_lock(cache: Path) -> Path:
    return cache / "lock"


def for_build(cache: Path, result: Path) -> list[BinaryIO]:
    """Two configs may share a result without sharing its cache."""
    of_result = Path(".snakemake/shardwright", f"{digest(str(result.resolve()))}.lock")
    return [acquire(cache_lock(cache)), acquire(of_result)]


def acquire(path: Path) -> BinaryIO:
    """The lock is held for as long as the returned file stays open."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise BuildError(
            f"Another build is running here: it holds the lock {path}. Wait for it, or stop it."
        ) from None
    except OSError as error:  # as on Lustre mounted `noflock`, or NFS without its lock service
        say(
            f"warning: {path} cannot be locked ({error.strerror}). Make sure yourself that only "
            "one build of this dataset runs at a time."
        )
    return file
