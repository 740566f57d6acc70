"""Walks a tree of folders, local or remote, entering only those that a glob can match.

The `glob` of Python and of fsspec pass over a folder that cannot be listed, and so lose inputs.
"""

import fnmatch
import re
from collections.abc import Callable, Iterator

from shardwright.util.media import CAPTION_EXTENSIONS, MEDIA_EXTENSIONS, split_extension
from shardwright.util.pairing import Roles, pair

ANY_SAMPLE = Roles(MEDIA_EXTENSIONS, (*CAPTION_EXTENSIONS, "json"))

BOOKKEEPING = re.compile(
    r"_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_(vacuum)?[0-9]+)"
    r"|.*_\$folder\$"
)
"""The files and folders that Spark, Dask and Hadoop leave among the data that they write."""

ListFolder = Callable[[str], tuple[list[str], list[str]]]
"""Gives the sub-folders and the files of a folder: "" for the top one, or else `a/b/`."""


def matching(pattern: str, list_folder: ListFolder, with_sidecars: bool) -> Iterator[str]:
    """The paths that match. Wildcards pass over hidden names, as in a shell, and `BOOKKEEPING`.

    `with_sidecars` adds the same-named captions and `.json` files of the media among them.
    """
    *steps, last = re.sub(r"(^|/)\*\*$", r"\1**/*", pattern).split("/")
    pending = [("", {0})]  # each folder, with how many steps its path may have used up
    while pending:
        folder, positions = pending.pop()
        for position, step in enumerate(steps):
            if position in positions and step == "**":
                positions.add(position + 1)
        folders, files = list_folder(folder)
        if len(steps) in positions:
            chosen = _select(last, files)
            if with_sidecars and len(chosen) < len(files):
                chosen += _sidecars(chosen, files)
            yield from (folder + name for name in chosen)

        below: dict[str, set[int]] = {}
        for position in positions - {len(steps)}:
            for name in _select(steps[position], folders):
                below.setdefault(name, set()).add(
                    position if steps[position] == "**" else position + 1
                )
        pending += [(f"{folder}{name}/", reached) for name, reached in below.items()]


def _select(step: str, names: list[str]) -> list[str]:
    """The names that one part of a glob matches.

    That includes the part's own spelling, so `a [1].jpg` needs no escape.
    """
    if not step.startswith("."):
        names = [name for name in names if name[0] != "."]
    matches = [name for name in fnmatch.filter(names, step) if not BOOKKEEPING.fullmatch(name)]
    if step in names and step not in matches:
        matches.append(step)
    return matches


def _sidecars(chosen: list[str], files: list[str]) -> list[str]:
    """The sidecar files of the `chosen` among a folder's `files`."""
    rest = set(files).difference(chosen)
    names = chosen + sorted(n for n in rest if split_extension(n)[1] in ANY_SAMPLE.sidecars)
    paired = {number for found in pair(names, ANY_SAMPLE).sidecars.values() for number in found}
    return [names[number] for number in range(len(chosen), len(names)) if number in paired]
