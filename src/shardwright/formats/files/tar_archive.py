"""A tar of ordinary files, any of which can be read at any time, as those of a zip."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from shardwright.formats.files.members import BadMember, Members, NameDecoder
from shardwright.formats.files.tar_stream import TarArchive
from shardwright.util.compression import open_unpacked


@contextmanager
def open_tar_files(path: str, encoding: str | None) -> Iterator["TarFiles"]:
    with ExitStack() as files:
        yield TarFiles(path, encoding, files)


class TarFiles(Members):
    def __init__(self, path: str, encoding: str | None, files: ExitStack) -> None:
        self._path, self._files = path, files
        decode = NameDecoder(encoding, "utf-8")
        members = list(TarArchive(path, files).members(nested=True))
        self.names = [decode(member.name).removeprefix("./") for member in members]
        self.sizes = [member.size for member in members]
        self.warnings = decode.warnings
        self._offsets = [member.offset for member in members]
        self._stream: BinaryIO = files.enter_context(open_unpacked(path))

    def read_into(self, member: int, target: memoryview) -> None:
        offset = self._offsets[member]
        if offset is None:
            raise BadMember("link to no earlier file: pack with `tar -h --hard-dereference`")
        if offset < self._stream.tell() and not _is_plain(self._stream):
            self._stream = self._unpacked()
        self._stream.seek(offset)
        data = self._stream.read(len(target))
        if len(data) < len(target):
            raise BadMember(f"damaged member: {len(data)} bytes of {len(target)}")
        target[:] = data

    def _unpacked(self) -> BinaryIO:
        """Unpack the tar into a temporary file: each step back would start its stream again."""
        copy = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with open_unpacked(self._path) as stream:
            shutil.copyfileobj(stream, copy)
        return copy


def _is_plain(stream: BinaryIO) -> bool:
    return isinstance(getattr(stream, "raw", None), io.FileIO)
