"""Expands a glob on a local file system."""

import glob
import os
import stat
from pathlib import PurePosixPath

from shardwright.storage.inputs.input import File, local_version
from shardwright.storage.inputs.patterns import matching
from shardwright.util.errors import BuildError

READABLE_BY_ALL = 0o444


def expand_local(pattern: str, with_sidecars: bool) -> tuple[str, list[File]]:
    """The pattern's fixed prefix, and its files named by their path below that."""
    prefix, rest = _fixed_prefix(os.path.expanduser(pattern))
    whole = os.path.join(prefix, rest)
    if os.path.isdir(whole):
        prefix, rest = whole, "**"
    elif os.path.lexists(whole):
        rest = glob.escape(rest)
    top = os.path.join(prefix, "")
    names = matching(rest, lambda folder: _list_folder(top, folder), with_sidecars)
    files = (_file(name, top + name) for name in names)
    return prefix, [file for file in files if file]


def _fixed_prefix(pattern: str) -> tuple[str, str]:
    """Split before the first wildcard. A folder really named `raw [old]` is no wildcard."""
    *folders, last = PurePosixPath(pattern).parts or (".",)
    prefix = ""
    for at, folder in enumerate(folders):
        if glob.has_magic(folder) and not os.path.isdir(os.path.join(prefix, folder)):
            return prefix, os.path.join(*folders[at:], last)
        prefix = os.path.join(prefix, folder)
    return prefix, last


def _list_folder(top: str, folder: str) -> tuple[list[str], list[str]]:
    folders: list[str] = []
    files: list[str] = []
    try:
        with os.scandir(top + folder or ".") as entries:
            for entry in entries:
                if not entry.is_dir():
                    files.append(entry.name)
                elif not (entry.is_symlink() and _leads_back(entry.path, top, folder)):
                    folders.append(entry.name)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        if not folder.endswith("lost+found/"):
            raise BuildError(
                f"Cannot list {top + folder or '.'}: {error.strerror}. Mend that, or narrow the "
                "glob so that it leaves the folder out."
            ) from None
    return folders, files


def _leads_back(link: str, top: str, folder: str) -> bool:
    """Whether following the link would list a folder on the way to it again, without end."""
    here = PurePosixPath(folder)
    target = os.path.join(os.path.realpath(link), "")
    passed = (os.path.realpath(f"{top}{above}") for above in (here, *here.parents))
    return any(f"{path}/".startswith(target) for path in passed)


def _file(name: str, path: str) -> File | None:
    try:
        status = os.stat(path)
    except OSError:  # a broken link, which is an error unless it is excluded
        return File(name, path, -1, "", None, False)
    if not stat.S_ISREG(status.st_mode):
        return None
    if not name.isascii():
        name = os.fsencode(name).decode(errors="backslashreplace")
    readable = status.st_mode & READABLE_BY_ALL == READABLE_BY_ALL or os.access(path, os.R_OK)
    return File(name, path, status.st_size, local_version(path, status), None, readable)
