"""Streams the files of a tar through `tarfile`, made strict.

Left alone, it takes a damaged header or a missing end for the end of the archive, without a word.
"""

import errno
import posixpath
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, NamedTuple

from shardwright.util.compression import open_unpacked
from shardwright.util.errors import BadFile
from shardwright.util.magic import what_it_is
from shardwright.util.media import is_junk

EXTENDED = (b"x", b"X", b"g", b"L", b"K")
"""The kinds of header that are followed by metadata for the next, which is read in one piece."""
LONGEST_EXTENDED = 1 << 20


class TarMember(NamedTuple):
    name: bytes
    size: int
    offset: int | None
    """None for a link to a file that does not come before it in the tar."""
    is_link: bool = False


@contextmanager
def open_tar(path: str) -> Iterator["TarArchive"]:
    with ExitStack() as files:
        yield TarArchive(path, files)


class TarArchive:
    def __init__(self, path: str, files: ExitStack) -> None:
        self._path, self._files = path, files
        self._stream = files.enter_context(open_unpacked(path))
        self._for_links: BinaryIO | None = None
        self._last = ""

    def members(self, nested: bool = False) -> Iterator[TarMember]:
        """Each file, and each link as the file that it leads to. With `nested`, a tar among them
        stands for its own files."""
        seen: dict[str, tuple[int, int | None]] = {}
        for info in self._headers(nested):
            self._last = name = posixpath.normpath(info.name)
            if info.issparse():
                raise BadFile(f"{name!r} is a sparse file; pack it again without --sparse")
            is_link = info.islnk() or info.issym()
            if is_link:
                folder = posixpath.dirname(name) if info.issym() else ""
                target = posixpath.normpath(posixpath.join(folder, info.linkname))
                seen[name] = seen.get(target, (0, None))
            elif info.isreg():
                seen[name] = info.size, info.offset_data
            else:
                continue
            yield TarMember(info.name.encode(errors="surrogateescape"), *seen[name], is_link)

    def read(self, member: TarMember) -> bytes:
        """Read a member's bytes. It must be the latest that `members` gave."""
        stream = self._stream
        if member.is_link:  # going back in a compressed stream starts it again
            if self._for_links is None:
                self._for_links = self._files.enter_context(open_unpacked(self._path))
            stream = self._for_links
        stream.seek(member.offset or 0)
        data = stream.read(member.size)
        if len(data) < member.size:
            raise self._bad("it is cut short")
        return data

    def _headers(self, nested: bool) -> Iterator[tarfile.TarInfo]:
        try:
            for info in _walk(self._stream):
                is_tar = info.isreg() and info.name.endswith(".tar") and not is_junk(info.name)
                if not (nested and is_tar):
                    yield info
                    continue
                self._last = info.name
                for inner in _walk(_Window(self._stream, info.offset_data + info.size)):
                    inner.name = f"{info.name}/{posixpath.normpath(inner.name)}"
                    if inner.islnk():
                        inner.linkname = f"{info.name}/{inner.linkname}"
                    yield inner
        except _Damaged:
            raise self._bad("a header is damaged") from None
        except (tarfile.TarError, OverflowError, ValueError, RecursionError):
            raise self._bad("it is cut short") from None
        except OSError as error:
            raise self._bad("it is cut short") if error.errno == errno.EINVAL else error from None

    def _bad(self, fault: str) -> BadFile:
        if self._last:
            return BadFile(f"{fault}, in or after {self._last!r}")
        with open_unpacked(self._path) as stream:
            head = stream.read(512)
        if head[257:262] == b"ustar":
            return BadFile(f"{fault}, at its start")
        known = what_it_is(head)
        what = f"it is {known}" if known else f"it starts {head[:16]!r}"
        return BadFile(f"not a tar archive: {what}" if head else "it is empty")


def _walk(stream: Any) -> Iterator[tarfile.TarInfo]:
    """Yield the headers from where the stream stands. Going on past the end marker reads joined
    tars whole, and checks a codec's CRC."""
    tar: Any = tarfile.TarFile(fileobj=stream, tarinfo=_Strict, ignore_zeros=True, encoding="utf-8")
    while (info := tar.next()) is not None:
        tar.members.clear()
        yield info


class _Window:
    """A stream that ends early. Its offsets stay those of the whole."""

    def __init__(self, stream: BinaryIO, end: int) -> None:
        self._stream, self._end = stream, end
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int = -1) -> bytes:
        left = max(0, self._end - self.tell())
        return self._stream.read(left if size < 0 else min(size, left))


class _Damaged(Exception):
    """A damaged header. It is not one of the errors of `tarfile`, which it would pass over."""


class _Strict(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, tar: Any) -> Any:
        ended, tar.ended = getattr(tar, "ended", False), False
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            kind = type(error).__name__
            if kind == "InvalidHeaderError":
                raise _Damaged from None
            tar.ended = kind == "EOFHeaderError" or ended
            if not tar.ended:
                raise tarfile.ReadError from None
            if kind == "TruncatedHeaderError":  # harmless only within the padding
                tar.fileobj.seek(tar.offset)
                if tar.fileobj.read().strip(b"\0"):
                    raise tarfile.ReadError from None
            raise

    def _proc_member(self, tar: Any) -> Any:
        if self.size < 0 or (self.type in EXTENDED and self.size > LONGEST_EXTENDED):
            raise _Damaged
        return super()._proc_member(tar)  # type: ignore[misc]
