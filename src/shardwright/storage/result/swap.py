"""Replaces a published folder by the next, so that one of them is always whole."""

import ctypes
import errno
import filecmp
import os
import re
import shutil
import stat
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shardwright.storage.result.manifest import FILE
from shardwright.util.files import files_below, finish_removals, make_writable, remove, sync

AT_FDCWD, RENAME_EXCHANGE = -100, 2
WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
SYNCS = 32
"""So many at once, which a disk can then answer together."""
UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM)


def staging_folder(result: Path, build_id: str) -> Path:
    """Where the next dataset is put together: beside the last, so that they can swap."""
    return result.with_name(f".{result.name}~next-{build_id}")


def _previous(result: Path) -> Path:
    return result.with_name(f".{result.name}~previous")


def finalise(staged: Path, result: Path) -> None:
    """Make the files read-only, and have them on the disk: a power cut may follow the swap.

    Folders stay writable: `datasets` writes beside its data, and people delete results. So does
    the manifest, for Snakemake. One that is as before keeps its time, so no later rule reruns.
    """
    if (result / FILE).is_file() and filecmp.cmp(result / FILE, staged / FILE, shallow=False):
        before = (result / FILE).stat()
        os.utime(staged / FILE, ns=(before.st_atime_ns, before.st_mtime_ns))
    modes = {path: os.stat(path).st_mode for path in (f"{staged}/{n}" for n in files_below(staged))}
    # A file is made read-only once it is synced, so one of an earlier result needs neither.
    new = [path for path, mode in modes.items() if mode & WRITABLE]
    with ThreadPoolExecutor(SYNCS) as pool:
        list(pool.map(_sync_each, (new[start::SYNCS] for start in range(SYNCS))))
    for path in new:
        if path != f"{staged}/{FILE}":
            os.chmod(path, modes[path] & ~WRITABLE)
    _sync_each(folder for folder, _, _ in os.walk(staged))


def _sync_each(paths: Iterable[str]) -> None:
    for path in paths:
        sync(path)


def set_aside(result: Path, names: Iterable[str], build_id: str) -> Path:
    """Save some of the folder's files from being replaced with it."""
    aside = result.with_name(f"{result.name}~yours-{build_id}")
    make_writable(result)
    for name in names:
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(result / name, aside / name)
    return aside


def swap_in(staged: Path, result: Path) -> None:
    """Put the staged folder in the result's place. `tidy` removes the old one."""
    if not result.exists():
        staged.rename(result)
    elif not _exchange(staged, result):
        # Two renames, as on NFS. If the build dies between them, `tidy` undoes the first.
        result.rename(_previous(result))
        staged.rename(result)
    sync(result.parent)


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
    ours = re.compile(
        rf"\.{re.escape(result.name)}~(previous|next-[0-9a-f]{{8}})(\.[0-9a-f]{{8}})*"
    )
    finish_removals(result.parent)
    for leftover in list(result.parent.glob(".*")):
        if ours.fullmatch(leftover.name):
            remove(leftover)
