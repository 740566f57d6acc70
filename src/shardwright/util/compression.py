"""The one way to open a file that may be compressed."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import BinaryIO, cast

from xopen import xopen

from shardwright.util.errors import BadFile
from shardwright.util.joined_streams import open_streams
from shardwright.util.magic import COMPRESSIONS, kind_of
from shardwright.util.opening import open_input

CODEC_ERRORS = ("EOFError", "BadGzipFile", "OSError", "IsalError", "ZstdError")
"""By name, as the modules differ with the version of Python."""


@contextmanager
def open_unpacked(path: str) -> Iterator[BinaryIO]:
    """Open a file for reading, and unpack it if it is compressed.

    The content decides and not the name, as browsers unpack a `.gz` and keep its name.
    """
    with open_input(path) as raw:
        head = cast(BufferedReader, raw).peek(16)
        if not head and unpacked_name(path) != path:
            raise BadFile("it has 0 bytes, which no complete compressed file has")
        kind = kind_of(head)
        if kind not in COMPRESSIONS:
            yield raw
            return
        if kind in ("xz", "bz2"):
            yield open_streams(raw, kind)
            return
        try:
            with xopen(raw, "rb", format=kind, threads=0) as unpacked:
                yield unpacked
        except Exception as error:
            if type(error).__name__ not in CODEC_ERRORS or getattr(error, "errno", None):
                raise
            raise BadFile(f"its compressed data is cut short or damaged ({error})") from None


def unpacked_name(name: str) -> str:
    """Remove an extension such as `.gz`."""
    stem, _, extension = name.rpartition(".")
    return stem if stem and extension.lower() in COMPRESSIONS else name
