"""Loose files, which `listing.py` has gathered into inputs."""

import errno
import io
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import cast

from shardwright.formats.files.labels import Summaries
from shardwright.formats.files.members import BadMember, Members
from shardwright.formats.files.read import SampleFileSource
from shardwright.formats.files.settings import Folder
from shardwright.storage.inputs.input import File, Input
from shardwright.util.opening import open_input


class LooseFiles(Members):
    def __init__(self, files: Sequence[File]) -> None:
        self._files = files
        self.names = [file.name for file in files]
        self.sizes = [file.size for file in files]
        self.warnings: Counter[str] = Counter()

    def read_into(self, member: int, target: memoryview) -> None:
        file = self._files[member]
        if not file.readable:
            raise BadMember("unreadable file: there is no permission to read it")
        with open_input(file.path, buffered=False) as opened:
            filled = 0
            while filled < len(target):  # a network file system may give less than was asked for
                length = cast(io.RawIOBase, opened).readinto(target[filled:])
                if not length:
                    raise OSError(errno.EIO, "The file is shorter than its size", file.origin)
                filled += length


class FolderSource(SampleFileSource[Folder]):
    def open(self, item: Input) -> AbstractContextManager[Members]:
        return nullcontext(LooseFiles(item.files))

    def auto_keys(self, item: Input, names: list[str]) -> list[str]:
        """The names alone, without the input's, which changes as files are added."""
        return names

    def side_by_side(self, inferred: Summaries) -> bool:
        parents = {(item.split, found["parent"]) for item, found in inferred}
        return len(parents) == len({split for split, _ in parents})

    def table_paths(self, item: Input, names: list[str]) -> list[str]:
        """Whole paths, so that a table beside the folder `images` may say `images/1.jpg`."""
        origins = (file.origin for file in item.files[: len(names)])
        return [os.fsencode(origin).decode(errors="backslashreplace") for origin in origins]
