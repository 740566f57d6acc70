"""Megatron's `.idx`, with one sequence a document. The `.bin` beside it is just the ids."""

import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.core.sink import write_file
from shardwright.storage.cache.data_file import FileInfo
from shardwright.util.files import map_file

HEADER = struct.Struct("<9sQBQQ")
"""Magic, version, type of the ids, sequences, and documents plus one."""
MAGIC = b"MMIDIDX\0\0"
DTYPES: dict[int, np.dtype[Any]] = {8: np.dtype("<u2"), 4: np.dtype("<i4")}


class TokenIndex(NamedTuple):
    dtype: np.dtype[Any]
    lengths: NDArray[np.int32]
    """In tokens."""
    offsets: NDArray[np.int64]
    """In bytes."""


def write_index(path: Path, dtype: np.dtype[Any], lengths: NDArray[Any]) -> FileInfo:
    (code,) = (code for code, known in DTYPES.items() if known == dtype)
    count, sizes = len(lengths), lengths.astype("<i8") * dtype.itemsize
    arrays = lengths.astype("<i4"), np.cumsum(sizes) - sizes, np.arange(count + 1, dtype="<i8")
    header = HEADER.pack(MAGIC, 1, code, count, count + 1)
    return write_file(path, header, *(array.data for array in arrays))


def map_index(descriptor: int) -> TokenIndex:
    data = map_file(descriptor)
    magic, version, code, count, _ = HEADER.unpack_from(data)
    if (magic, version) != (MAGIC, 1):
        raise ValueError("not a Megatron index")
    lengths = np.frombuffer(data, "<i4", count, HEADER.size)
    offsets = np.frombuffer(data, "<i8", count, HEADER.size + lengths.nbytes)
    return TokenIndex(DTYPES[code], lengths, offsets)
