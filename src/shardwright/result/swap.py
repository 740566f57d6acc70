"""Replaces a published folder by the next, so that one of them is always whole."""

import ctypes
import errno
import glob
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from shardwright.base.files import remove

AT_FDCWD, RENAME_EXCHANGE = -100, 2
UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM)


def staging_folder(result: Path, run_id: str) -> Path:
    """Where the next dataset is put together: beside the last, so that they can swap."""
    return result.with_name(f".{result.name}~next-{run_id}")


def _previous(result: Path) -> Path:
    return result.with_name(f".{result.name}~previous")


def set_aside(result: Path, names: Iterable[str], run_id: str) -> Path:
    """Save some of the folder's files from being replaced with it."""
    aside = result.with_name(f"{result.name}~yours-{run_id}")
    for name in names:
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(result / name, aside / name)
    return aside


def swap_in(staged: Path, result: Path) -> None:
    if not result.exists():
        staged.rename(result)
    elif not _exchange(staged, result):
        # Two renames, as on NFS. If the build dies between them, `tidy` undoes the first.
        result.rename(_previous(result))
        staged.rename(result)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step. False where the system or the file system cannot."""
    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if rename is None:
        return False
    if not rename(AT_FDCWD, os.fsencode(one), AT_FDCWD, os.fsencode(other), RENAME_EXCHANGE):
        return True
    if (code := ctypes.get_errno()) not in UNSUPPORTED:
        raise OSError(code, os.strerror(code), str(one))
    return False


def tidy(result: Path) -> None:
    """Clear away what publishing leaves beside the result, also when it was interrupted."""
    if _previous(result).exists() and not result.exists():
        _previous(result).rename(result)
    for leftover in list(result.parent.glob(f".{glob.escape(result.name)}~*")):
        remove(leftover)
