"""Keeps two builds apart. The kernel frees the lock of one that dies: there is no unlocking."""

import fcntl
from pathlib import Path
from typing import BinaryIO

from shardwright.base.errors import BuildError

FOLDER_LOCK = Path(".snakemake/shardwright.lock")


def cache_lock(cache: Path) -> Path:
    return cache / "lock"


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
    return file
