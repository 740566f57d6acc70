"""What must hold before a result is replaced."""

import filecmp
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

from shardwright.storage.result.ignored import is_ignored
from shardwright.storage.result.last_build import published_files, read_last_build
from shardwright.storage.result.manifest import FILE, all_entries, find_manifest, is_intact
from shardwright.util.errors import BuildError
from shardwright.util.files import content_of, files_below
from shardwright.util.words import plural

GENERATOR = '<meta name="generator" content="Shardwright">'
"""This line of a report identifies a result whose manifest is lost."""


def is_result(folder: Path) -> bool:
    """Whether the folder has our manifest or our report. Either may be what needs repair."""
    report = folder / "report.html"
    return find_manifest(folder) is not None or (
        report.is_file() and GENERATOR.encode() in report.read_bytes()
    )


def check_ours(result: Path, cache: Path) -> None:
    """Fail if something that Shardwright did not make lies at the result's path."""
    if not os.path.lexists(result):
        return
    if not (result.is_dir() and _is_replaceable(result, cache)):
        raise BuildError(
            f"{result} exists, and Shardwright did not make it, so it will not be replaced. "
            "Move it away, rename the dataset, or change `output_dir`."
        )


def _is_replaceable(folder: Path, cache: Path) -> bool:
    """Whether the folder is a result, is empty, or holds only files of the last build."""
    if is_result(folder) or not any(folder.iterdir()):
        return True
    present = published_files(folder).keys()
    return bool(present) and present <= read_last_build(cache).get("files", {}).keys()


def ready_for_snakemake(result: Path) -> None:
    """Make the manifest writable, and not newer than now.

    Snakemake refuses a rule whose output is read-only, and skips one dated in the future.
    """
    path = result / FILE
    with suppress(OSError):
        status = path.stat()
        if not status.st_mode & stat.S_IWUSR:
            path.chmod(status.st_mode | stat.S_IWUSR)
        if status.st_mtime > time.time():
            os.utime(path, (time.time() - 1,) * 2)


def samples_read(result: Path, cache: Path) -> int:
    """How many samples the build of the present result read."""
    manifest = find_manifest(result)
    if manifest is not None and is_intact(manifest):
        return manifest["counts"]["read"]
    return read_last_build(cache).get("read", 0) if result.exists() else 0


def check_not_shrinking(read: int, before: int, where: str) -> None:
    """Refuse a dataset that has lost most of its inputs. What its steps drop was not missing."""
    if 2 * read < before:
        raise BuildError(
            f"The inputs hold {plural(read, 'sample')}, under half of the {before:,} that were "
            f"read for {where}, which is left as it is. Are inputs missing, or is `limit_files` "
            "set? For a trial, use another dataset name. To shrink it, add "
            "`--config allow_shrink=true`."
        )


def foreign_files(result: Path, cache: Path, staged: Path) -> list[str]:
    """The result's files that no list of ours names, and that the next result lacks."""
    ours = {FILE, *read_last_build(cache).get("files", ())}
    manifest = find_manifest(result)
    if manifest and is_intact(manifest):
        ours |= {entry["file"] for entry in all_entries(manifest)}
        for entry in manifest["files"]:
            name = entry["file"]
            if is_ignored(name) and content_of(str(result / name)) != entry["sha256"]:
                ours.discard(name)  # it may hold the user's work

    def is_staged_too(name: str) -> bool:
        with suppress(OSError):
            return filecmp.cmp(result / name, staged / name, shallow=False)
        return False

    return [name for name in files_below(result) if name not in ours and not is_staged_too(name)]
