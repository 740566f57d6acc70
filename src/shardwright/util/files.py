"""Small file operations that every stage shares. Standard library only."""

import errno
import fcntl
import functools
import glob
import hashlib
import json
import mmap
import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from shardwright.util.locations import say
from shardwright.util.words import one_line

TRASH = ".shardwright-trash-"
Stamp = list[int] | None

READ_BYTES = 1 << 18


def digest(*values: Any) -> str:
    """A short hash of JSON-like values. The order of a dict's keys counts."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def sha256_file(path: str | Path) -> str:
    with open(path, "rb", buffering=0) as file:
        checksum = hashlib.sha256()
        while block := file.read(READ_BYTES):
            checksum.update(block)
    return checksum.hexdigest()


def map_file(descriptor: int) -> mmap.mmap:
    """Map a whole file for reading. Privately, since FUSE with `direct_io` refuses to share."""
    return mmap.mmap(descriptor, 0, mmap.MAP_PRIVATE, mmap.PROT_READ)


def content_of(path: str) -> str | None:
    """The checksum of a file of the user's; None if it is absent."""
    return sha256_file(path) if os.path.isfile(path) else None


def read_json(path: str | Path) -> Any:
    with open(path, "rb", buffering=0) as file:
        return json.load(file)


def read_json_object(path: str | Path) -> dict[str, Any] | None:
    """The file's content, or None if it is absent or damaged."""
    try:
        value = read_json(path)
    except (OSError, ValueError):
        return None
    return value if isinstance(value, dict) else None


def write_json(path: Path, value: Any, indent: int | None = None, private: bool = False) -> None:
    """Write the file whole or not at all. Only its owner can read a `private` one."""
    draft = path.with_name(f".{path.name}.draft")
    draft.touch(0o600 if private else 0o666)
    draft.write_text(json.dumps(value, indent=indent) + "\n")
    draft.replace(path)


def stamp(path: str | Path) -> Stamp:
    """Size and mtime, by which a change to a file of ours is noticed; None if it is absent."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def input_stamp(path: str | Path) -> Stamp:
    """The size and `change_marks` of a file of the user's; None if it is absent."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, *change_marks(path, status)]


def change_marks(path: str | Path, status: os.stat_result) -> list[int]:
    """The fields of a file's status that show a change without reading it.

    They are the mtime and, as `cp -p` can restore that, the ctime and inode, which git keeps too.
    """
    if not status.st_mode & 0o222 and _is_in_result(os.path.dirname(os.path.abspath(path))):
        # A shard is never edited, and each build that links it anew sets its ctime.
        return [status.st_mtime_ns, status.st_ino]
    if status.st_ctime_ns == status.st_mtime_ns:
        # Its mtime was never set by hand. This also holds on mounts of object stores, which
        # number their inodes anew on each node.
        return [status.st_mtime_ns]
    return [status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


@functools.cache
def _is_in_result(folder: str) -> bool:
    """Whether the folder is a result or a version of Shardwright's, or lies just below one."""
    nearest = [Path(folder), *Path(folder).parents][:3]
    witnesses = ("manifest.json", "dropped.parquet")
    return any(all(os.path.exists(top / name) for name in witnesses) for top in nearest)


def files_below(folder: str | Path) -> list[str]:
    """The relative path of all but the real folders below `folder`, in sorted order."""
    names: list[str] = []
    absent = FileNotFoundError, NotADirectoryError, PermissionError
    with suppress(*absent), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                names += (f"{entry.name}/{name}" for name in files_below(entry.path))
            else:
                names.append(entry.name)
    return sorted(names)


def stamps(folder: Path, stamp: Callable[[str], Stamp] = stamp) -> dict[str, Stamp]:
    """The stamp of every file below `folder`, by relative path, in sorted order."""
    return {name: stamp(f"{folder}/{name}") for name in files_below(folder)}


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:  # another file system, or one without hard links
        shutil.copyfile(source, target)


def sync(path: str | Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def sync_descriptor(descriptor: int) -> None:
    """Wait until what was written through `descriptor` is on the disk."""
    if hasattr(fcntl, "F_FULLFSYNC"):  # macOS, whose `fsync` leaves it in the drive's cache
        with suppress(OSError):  # network file systems offer only `fsync`
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems do not offer it
            raise


def make_writable(folder: Path) -> None:
    """Let its owner add to and delete from the folder, and from each one below it."""
    for path, _, _ in os.walk(folder):
        mode = os.stat(path).st_mode
        if not mode & stat.S_IWUSR:
            os.chmod(path, mode | stat.S_IWUSR)


def scratch_folder(parent: Path | None) -> tempfile.TemporaryDirectory[str]:
    """Make a temporary folder in a build's scratch space, or without a `parent` in the system's.

    FUSE and NFS cannot remove a folder while a file in it is open. It then stays, and the build
    removes it with the rest of its scratch space.
    """
    return tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)


def remove(folder: Path) -> None:
    """Delete a folder of ours, if it exists.

    It is renamed first, so that a job left over from a killed build, still writing there,
    fails instead of committing a half-deleted folder. The new name also proves whose it is.
    """
    trash = folder.with_name(f"{TRASH}{uuid.uuid4().hex[:8]}")
    try:
        folder.rename(trash)
    except FileNotFoundError:
        return
    _delete(trash)


def finish_removals(parent: Path) -> None:
    """Delete what an interrupted `remove` left in this folder."""
    for trash in glob.glob(f"{TRASH}*", root_dir=parent):
        _delete(parent / trash)


def _delete(folder: Path) -> None:
    with suppress(OSError):
        make_writable(folder)
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        name = one_line(str(folder))
        say(f"warning: {name} is no longer needed, but cannot be deleted. Delete it yourself.")
