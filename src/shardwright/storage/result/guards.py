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
from shardwright.util.files import content_of
from shardwright.util.words import plural

GENERATOR = '<meta name="generator" content="Shardwright">'
"""By this line a report vouches for a folder whose manifest is lost."""


def is_result(folder: Path) -> bool:
    """Either witness will do, since any one file may be what needs repair."""
    report = folder / "report.html"
    return find_manifest(folder) is not None or (
        report.is_file() and GENERATOR.encode() in report.read_bytes()
    )


def check_ours(result: Path, cache: Path) -> None:
    if not os.path.lexists(result):
        return
    ours = result.is_dir() and (
        is_result(result)
        or not any(result.iterdir())
        or set() < published_files(result).keys() <= read_last_build(cache).get("files", {}).keys()
    )
    if not ours:
        raise BuildError(
            f"{result} exists, and Shardwright did not make it, so it will not be replaced. "
            "Move it away, rename the dataset, or change `output_dir`."
        )


def ready_for_snakemake(result: Path) -> None:
    """Snakemake refuses a rule whose output is read-only, and skips one dated in the future."""
    with suppress(OSError):
        status = (path := result / FILE).stat()
        if not status.st_mode & stat.S_IWUSR:
            path.chmod(status.st_mode | stat.S_IWUSR)
        if status.st_mtime > time.time():
            os.utime(path, (time.time() - 1,) * 2)


def samples_read(result: Path, cache: Path) -> int:
    """How many samples the build of the present result read."""
    manifest = find_manifest(result)
    if manifest is not None and is_intact(result):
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
    """All in the result that no list of ours names, and that the next one does not hold too."""
    ours = {FILE, *read_last_build(cache).get("files", ())}
    if (manifest := find_manifest(result)) and is_intact(result):
        ours |= {entry["file"] for entry in all_entries(manifest)}
        for entry in manifest["files"]:
            name = entry["file"]
            if is_ignored(name) and content_of(str(result / name)) != entry["sha256"]:
                ours.discard(name)  # it may hold the user's work

    def comes_again(name: str) -> bool:
        with suppress(OSError):
            return filecmp.cmp(result / name, staged / name, shallow=False)
        return False

    paths = (path for path in result.rglob("*") if path.is_symlink() or not path.is_dir())
    names = sorted(str(path.relative_to(result)) for path in paths)
    return [name for name in names if name not in ours and not comes_again(name)]
