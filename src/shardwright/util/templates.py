"""Paths with placeholders that a sample's values fill, such as `masks/{stem}.png`."""

import os
import posixpath
import re
from collections.abc import Mapping

from shardwright.util.media import split_extension

PLACEHOLDER = re.compile(r"\{([^{}]+?)(?:\.(name|stem)|:0(\d\d?)|%([^{}/]+))?\}")
"""`{column}`, `{column.name}`, `{column.stem}`, `{column:05}` or `{column%ending}`."""
OF_A_NAME = {
    "stem": lambda name: split_extension(name.rpartition("/")[2])[0],
    "name": lambda name: name.rpartition("/")[2],
    "folder": lambda name: name.rpartition("/")[0],
}
"""What a template may ask of a sample that is a file, unless a column has that name."""


class Template:
    """A path in `source.load`."""

    def __init__(self, text: str) -> None:
        if not (first := PLACEHOLDER.search(text)):
            raise ValueError("names no column. Write it like `clips/{path}` or `masks/{stem}.png`.")
        cut = text.rfind("/", 0, first.start()) + 1
        self.folder, self._rest = os.path.expanduser(text[:cut]), text[cut:]
        """The fixed start, which no value leads out of. It is empty, or ends in a slash."""
        self.columns = list(
            dict.fromkeys(placeholder[1] for placeholder in PLACEHOLDER.finditer(text))
        )
        self.extension = split_extension(PLACEHOLDER.sub("/", text))[1]
        """Empty if the values bring their own."""
        if self.folder and not self.folder.strip("/"):
            raise ValueError("starts at the root. Name the folder that holds the files.")

    def fill(self, values: Mapping[str, object]) -> str:
        """The file's name below the folder. Ask `is_within` before it is opened."""

        def value_of(placeholder: re.Match[str]) -> str:
            text = str(values[placeholder[1]]).strip().replace("\\", "/")
            if placeholder[2]:
                name = text.rpartition("/")[2]
                return name if placeholder[2] == "name" else split_extension(name)[0]
            return without_ending(text, placeholder[4] or "").zfill(int(placeholder[3] or 0))

        name, first = PLACEHOLDER.sub(value_of, self._rest), PLACEHOLDER.match(self._rest)
        if first and value_of(first).startswith("/"):
            return os.path.relpath(name, self.folder or ".")
        return posixpath.normpath(name.lstrip("/"))


def without_ending(text: str, ending: str) -> str:
    """Remove an ending, as `${text%ending}` does in a shell. Only a last `*` is a wildcard."""
    if len(ending) > 1 and ending.endswith("*"):
        return text.rsplit(ending[:-1], 1)[0]
    return text.removesuffix(ending)


def is_within(name: str) -> bool:
    """Whether a filled template stays below its folder, and names nothing hidden."""
    return "/." not in f"/{name}" and "\0" not in name


def archive_in(folder: str) -> tuple[str, str] | None:
    """For a folder that lies in an archive, the archive's path and the folder's within it."""
    path = folder.rstrip("/")
    while path and not os.path.lexists(path):
        path = os.path.dirname(path)
    return (path, folder[len(path) + 1 :]) if os.path.isfile(path) else None
