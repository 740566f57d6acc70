"""The one way to open an input's file, which may lie on a disk or be streamed from a store."""

import io
from collections.abc import Callable
from typing import BinaryIO, cast

STREAM_BUFFER = 8 << 20
"""What one request fetches of a streamed file that is read in order."""


class StreamedPath(str):
    """The path that a remote file's copy would have. Nothing is there: use `open_input`."""

    open: Callable[[], io.RawIOBase]


def open_input(path: str, buffered: bool = True) -> BinaryIO:
    """Open a file for reading. Asking a streamed one for its `fileno` downloads all of it."""
    if not isinstance(path, StreamedPath):
        return open(path, "rb", buffering=-1 if buffered else 0)
    return (
        io.BufferedReader(path.open(), STREAM_BUFFER) if buffered else cast(BinaryIO, path.open())
    )
