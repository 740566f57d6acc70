"""Work on millions of strings at once, straight on Arrow's buffers."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

PIECE_ROWS = 1 << 17
"""So many strings are worked on at a time, which bounds the temporary arrays."""

Offsets = NDArray[np.int64]


def _layout(strings: pa.Array) -> tuple[Offsets, NDArray[np.uint8]]:
    """The offsets, starting at 0, and the bytes that they index."""
    _, offsets, data = strings.buffers()
    wide = strings.type in (pa.large_string(), pa.large_binary())
    edges = np.frombuffer(offsets, np.int64 if wide else np.int32)
    edges = edges[strings.offset : strings.offset + len(strings) + 1].astype(np.int64)
    return edges - edges[0], np.frombuffer(data or b"", np.uint8)[edges[0] : edges[-1]]


def fingerprint(strings: pa.Array) -> bytes:
    """Of the values alone, and without a Python object for each."""
    edges, data = _layout(strings.drop_null())
    present = strings.is_valid().to_numpy(zero_copy_only=False)
    return b"".join(xxh3_128_digest(part.data) for part in (present, edges, data))


def holds(strings: pa.Array, character: str) -> bool:
    return bool((_layout(strings)[1] == ord(character)).any())


def count(strings: pa.Array, character: str) -> Offsets:
    edges, data = _layout(strings)
    return np.diff(np.searchsorted(np.flatnonzero(data == ord(character)), edges))


def tails(strings: pa.Array, character: str, nth: int = 1) -> pa.Array:
    """What follows the `nth` last `character`. A string with fewer stays whole."""
    edges, data = _layout(strings)
    found = np.concatenate([np.full(nth, -1), np.flatnonzero(data == ord(character))])
    starts = found[np.searchsorted(found, edges[1:]) - nth] + 1
    return _spans(data, np.maximum(starts, edges[:-1]), edges[1:])


def shortened(strings: pa.Array, by: NDArray[np.integer]) -> pa.Array:
    """Each string without so many of its last bytes."""
    edges, data = _layout(strings)
    return _spans(data, edges[:-1], edges[1:] - by)


def _spans(data: NDArray[np.uint8], starts: Offsets, stops: Offsets) -> pa.Array:
    offsets = np.append(np.column_stack([starts, stops]), len(data))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    with_gaps = pa.Array.from_buffers(pa.large_string(), 2 * len(starts), buffers)
    return with_gaps.take(np.arange(0, len(with_gaps), 2))


def pieces(chunks: Iterable[pa.Array]) -> Iterator[pa.Array]:
    """The same strings as large ones, about `PIECE_ROWS` at a time. No piece is empty."""
    pending: list[pa.Array] = []
    rows = 0
    for chunk in chunks:
        for start in range(0, len(chunk), PIECE_ROWS):
            pending.append(chunk.slice(start, PIECE_ROWS).cast(pa.large_string()))
            rows += len(pending[-1])
            if rows >= PIECE_ROWS:
                yield pa.concat_arrays(pending) if len(pending) > 1 else pending[0]
                pending, rows = [], 0
    if pending:
        yield pa.concat_arrays(pending)


def drain(chunks: list[pa.Array], kind: pa.DataType) -> pa.Array:
    """Join a column's chunks, because `take` would otherwise join them on every call.

    This empties `chunks`. Text is most of a table, so it is never held twice: each chunk is let
    go once it is copied. It gets 64-bit offsets.
    """
    large = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(kind)
    if large is None or not chunks:
        joined = pa.chunked_array(chunks, kind).combine_chunks()
        chunks.clear()
        return joined
    offsets = np.zeros(sum(map(len, chunks)) + 1, np.int64)
    lengths = (pc.binary_length(chunk).fill_null(0).to_numpy() for chunk in chunks)
    np.cumsum(np.concatenate(list(lengths)), out=offsets[1:], dtype=np.int64)
    valid = pa.concat_arrays([chunk.is_valid() for chunk in chunks])
    data, row = np.empty(offsets[-1], np.uint8), 0
    while chunks:
        chunk = chunks.pop(0)
        start, stop = offsets[row], offsets[row + len(chunk)]
        if stop > start:
            data[start:stop] = _layout(chunk.drop_null())[1]
        row += len(chunk)
        pa.default_memory_pool().release_unused()
    buffers = [valid.buffers()[1], pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(large, row, buffers)
