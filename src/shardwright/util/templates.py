"""Paths with gaps that a sample's values fill, such as `masks/{stem}.png`."""

import os
import posixpath
import re
from collections.abc import Mapping

from shardwright.util.media import split_extension

GAP = re.compile(r"\{([^{}]+?)(?:\.(name|stem)|:0(\d\d?)|%([^{}/]+))?\}")
"""A column, and what to make of its value: a path's last part, so many digits, or less an end."""
OF_A_NAME = {
    "stem": lambda name: split_extension(name.rpartition("/")[2])[0],
    "name": lambda name: name.rpartition("/")[2],
    "folder": lambda name: name.rpartition("/")[0],
}
"""What a template may ask of a sample that is a file, unless a column has that name."""


class Template:
    def __init__(self, text: str) -> None:
        if not (first := GAP.search(text)):
            raise ValueError("names no column. Write it like `clips/{path}` or `masks/{stem}.png`.")
        cut = text.rfind("/", 0, first.start()) + 1
        self.folder, self._rest = os.path.expanduser(text[:cut]), text[cut:]
        """No value leads out of it. It is empty, or ends in a slash."""
        self.columns = list(dict.fromkeys(gap[1] for gap in GAP.finditer(text)))
        self.extension = split_extension(GAP.sub("/", text))[1]
        """Empty if the values bring their own."""
        if not self.folder.strip("/") and self.folder:
            raise ValueError("starts at the root. Name the folder that holds the files.")

    def fill(self, values: Mapping[str, object]) -> str:
        """The file's name below the folder. Ask `is_within` before it is opened."""

        def spell(gap: re.Match[str]) -> str:
            text = str(values[gap[1]]).strip().replace("\\", "/")
            if gap[2]:
                name = text.rpartition("/")[2]
                return name if gap[2] == "name" else split_extension(name)[0]
            return without_ending(text, gap[4] or "").zfill(int(gap[3] or 0))

        name, first = GAP.sub(spell, self._rest), GAP.match(self._rest)
        if first and spell(first).startswith("/"):
            return os.path.relpath(name, self.folder or ".")
        return posixpath.normpath(name.lstrip("/"))


def without_ending(text: str, ending: str) -> str:
    """A last `*` stands for as little as it can, as in a shell."""
    if len(ending) > 1 and ending.endswith("*"):
        return text.rsplit(ending[:-1], 1)[0]
    return text.removesuffix(ending)


def is_within(name: str) -> bool:
    """As for wildcards, hidden names are out of reach too."""
    return "/." not in f"/{name}" and "\0" not in name


def archive_in(folder: str) -> tuple[str, str] | None:
    """For a folder that lies in an archive, that file and the way on from it."""
    path = folder.rstrip("/")
    while path and not os.path.lexists(path):
        path = os.path.dirname(path)
    return (path, folder[len(path) + 1 :]) if os.path.isfile(path) else None
