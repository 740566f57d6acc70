"""Expands globs into named files."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from shardwright.storage.inputs.input import File
from shardwright.storage.inputs.local import expand_local
from shardwright.storage.inputs.remote import expand_remote
from shardwright.util.errors import BuildError, public_url
from shardwright.util.globs import with_all_below

NUMBER = re.compile(r"0*([0-9]+)")
BRACES = re.compile(r"\{.*(,|\.\.).*\}")


def natural(name: str) -> str:
    """A sort key that puts `2` before `10`: each number is preceded by its length."""
    pieces = NUMBER.split(name)
    for at in range(1, len(pieces), 2):
        pieces[at] = f"\1{chr(len(pieces[at]))}{pieces[at]}"
    return f"{''.join(pieces)}\0{name}"


def is_remote(pattern: str) -> bool:
    return re.match(r"[a-z][a-z0-9+]*://", pattern) is not None


def find_files(
    patterns: Sequence[str],
    exclude: Sequence[str],
    cache: Path,
    setting: str,
    with_sidecars: bool = False,
    own_folders: Sequence[Path] = (),
) -> list[File]:
    """The files that `patterns` match, each once, in natural order of name.

    `with_sidecars` adds the same-named captions and `.json` files of those. Wildcards pass
    over `own_folders` unless they start right beside them: `files: .` takes in no result, and
    `results/*/train/*.tar` does.
    """

    def expand(pattern: str) -> tuple[str, list[File]]:
        if is_remote(pattern):
            prefix, files = expand_remote(pattern, cache, with_sidecars)
        else:
            prefix, files = local_files(pattern, with_sidecars, own_folders)
        if not files and BRACES.search(pattern):
            raise BuildError(
                f"{setting}: '{public_url(pattern)}' matches no file, and braces are not "
                "wildcards here. Use `*`, `?` or `[0-9]`, or list several globs."
            )
        if not files:
            raise BuildError(
                f"{setting}: '{public_url(pattern)}' matches no file. {_why_none(prefix)}"
            )
        return prefix, files

    matches = list(map(expand, patterns))
    found = _without(exclude, _joined(matches) if len(matches) > 1 else matches[0][1])
    if not found:
        raise BuildError(f"{setting}: `exclude` leaves no file. Narrow it.")
    if broken := [file.path for file in found if file.size < 0]:
        raise BuildError(
            f"{broken[0]} is a broken link, or cannot be reached. Mend or remove it, or list it "
            "under `exclude`."
        )
    return sorted(found, key=lambda file: natural(file.name))


def local_files(
    pattern: str, with_sidecars: bool, own_folders: Sequence[Path]
) -> tuple[str, list[File]]:
    """As `expand_local`, without the files in `own_folders`."""
    prefix, files = expand_local(pattern, with_sidecars)
    places = (os.path.relpath(own, prefix or ".") for own in own_folders)
    below = tuple(f"{place}/" for place in places if "/" in place)
    return prefix, [file for file in files if not file.name.startswith(below)]


def absolute_address(file: File) -> str:
    """The file's URL or absolute path, which is equal for two spellings of one path."""
    return file.url or os.path.abspath(file.path)


def _joined(matches: list[tuple[str, list[File]]]) -> list[File]:
    """Merge the files of several globs. One that several match keeps its first name.

    URLs that differ only in their query are numbered, from the second on.
    """
    labels = _labels([prefix for prefix, _ in matches])
    found: dict[str, File] = {}
    uses: Counter[str] = Counter()
    for prefix, files in matches:
        for file in files:
            address, name = absolute_address(file), labels[prefix] + file.name
            if address not in found:
                uses[name] += 1
                name = name if uses[name] == 1 else f"{labels[prefix]}~{uses[name]}/{file.name}"
                found[address] = file._replace(name=name)
    return list(found.values())


def _labels(prefixes: list[str]) -> dict[str, str]:
    """Each prefix's last folder, or as many last folders as tell it from the others.

    A host counts as a folder. Its login does not, as a label is in the samples' keys.
    """
    folders = {
        prefix: PurePosixPath(public_url(prefix).replace("://***@", "://")).parts
        for prefix in prefixes
    }
    labels = {}
    for prefix, own in folders.items():
        others = {parts for parts in folders.values() if parts != own}
        depth = 1
        while any(parts[-depth:] == own[-depth:] for parts in others):
            depth += 1
        labels[prefix] = "".join(f"{folder}/" for folder in own[-depth:] if folder != "/")
    return labels


def _without(exclude: Sequence[str], files: list[File]) -> list[File]:
    """Apply `exclude`. A pattern matches anywhere in a name, or from the start of a path."""
    for pattern in exclude:
        pattern = os.path.expanduser(pattern).removeprefix("./").rstrip("/")
        regex = with_all_below(pattern)
        in_name, in_path = re.compile(f"/{regex}").search, re.compile(regex).match
        files = [file for file in files if not in_name(f"/{file.name}")]
        if "/" in pattern:
            files = [file for file in files if not in_path(file.address)]
    return files


def _why_none(prefix: str) -> str:
    """The hint for a glob that matches nothing."""
    if is_remote(prefix):
        return "Check the URL."
    folder = os.path.abspath(prefix)
    if not os.path.isdir(folder):
        return f"There is no folder {folder}. Relative paths start at the working directory."
    present = sorted(os.listdir(folder))
    more = ", ..." if len(present) > 5 else ""
    return f"{folder} holds {', '.join(present[:5]) or 'nothing'}{more}."
