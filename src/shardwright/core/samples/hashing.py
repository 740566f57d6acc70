"""128-bit hashes of rows, as arrays of shape (rows, 2).

A hash depends on the values alone, not on how Arrow happens to lay them out in memory.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from shardwright.core.samples.columns import as_mask, cells
from shardwright.core.samples.nested import items_of, lists_of

Hashes = NDArray[np.uint64]

LANES = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)
SHORT_CELL = 64
LONG_LIST = 64
"""From this many numbers, as in a document's token ids, a list is quicker to hash as bytes."""


def mix(values: Hashes) -> Hashes:
    """SplitMix64's finaliser: a one-to-one scramble of each word."""
    values = values ^ (values >> np.uint64(30))
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def seeded(hashes: Hashes, seed: int, purpose: str) -> Hashes:
    """Draw one word a row from its hash, unrelated to that of any other seed or purpose."""
    salt = hashlib.sha256(f"{purpose} {seed}".encode()).digest()[:8]
    return mix(hashes[:, 0] ^ np.frombuffer(salt, "<u8"))


def uniform(hashes: Hashes, seed: int, purpose: str) -> NDArray[np.float64]:
    """As `seeded`, but a number from 0 to below 1."""
    return below_one(seeded(hashes, seed, purpose))


def below_one(words: Hashes) -> NDArray[np.float64]:
    return (words >> np.uint64(11)) / float(1 << 53)


def hash_texts(texts: pa.Array) -> Hashes:
    """Hash each text's bytes. A null counts as empty."""
    return hash_bytes(texts.fill_null("").cast(pa.binary()).to_numpy(zero_copy_only=False))


def hash_bytes(values: Iterable[Any]) -> Hashes:
    return np.frombuffer(b"".join(map(xxh3_128_digest, values)), "<u8").reshape(-1, 2)


def as_array(hashes: Hashes) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(16), len(hashes), [None, pa.py_buffer(hashes)])


def hash_rows(columns: Sequence[pa.Array], rows: int) -> Hashes:
    hashes = np.zeros((rows, 2), np.uint64)
    for column in columns:
        hashes = mix(hashes * LANES + hash_column(column))
    return hashes


def hash_column(column: pa.Array) -> Hashes:
    if column.null_count == len(column):
        return np.zeros((len(column), 2), np.uint64)
    if column.null_count:
        hashes = np.zeros((len(column), 2), np.uint64)
        hashes[as_mask(column.is_valid())] = hash_column(column.drop_null())
        return hashes
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return hash_column(column.storage)
    if pa.types.is_struct(kind):
        return hash_rows(column.flatten(), len(column)) + LANES
    if pa.types.is_map(kind):
        return _hash_lists(lists_of(*items_of(column)))
    if pa.types.is_nested(kind):
        return _hash_lists(column)
    if pa.types.is_boolean(kind):
        column = column.cast(pa.uint8())
    if pa.types.is_primitive(column.type) and column.type.bit_width <= 64:
        words = _raw(column).view(f"<u{column.type.byte_width}").astype(np.uint64)
        return mix(words[:, None] * LANES + LANES[::-1])
    if pa.types.is_decimal(kind) or pa.types.is_fixed_size_binary(kind):
        return hash_bytes(_raw(column).reshape(len(column), -1))
    if column.nbytes < SHORT_CELL * len(column):  # short values repeat: hash each only once
        coded = column.dictionary_encode()
        return hash_bytes(cells(coded.dictionary))[coded.indices.to_numpy()]
    return hash_bytes(cells(column))


def _raw(column: pa.Array) -> NDArray[np.uint8]:
    width = column.type.byte_width
    return np.frombuffer(column.buffers()[1], np.uint8, len(column) * width, column.offset * width)


def _hash_lists(column: pa.Array) -> Hashes:
    items = column.flatten()
    numbers = pa.types.is_integer(items.type) or pa.types.is_floating(items.type)
    if pa.types.is_fixed_size_list(column.type) and numbers and len(items):
        if not items.null_count:  # tensors, which are large
            return hash_bytes(_raw(items).reshape(len(column), -1))
        hashes = hash_bytes(_raw(items.fill_null(0)).reshape(len(column), -1))
        gaps = as_mask(items.is_null()).reshape(len(column), -1)
        return np.where(gaps.any(axis=1, keepdims=True), hashes ^ hash_bytes(gaps), hashes)
    lengths = pc.list_value_length(column).to_numpy().astype(np.int64)
    long = lengths >= LONG_LIST
    if not numbers or not long.any():
        return _hash_items(items, lengths)
    ends, width = np.cumsum(lengths), items.type.byte_width
    if items.null_count:
        long[np.searchsorted(ends, np.flatnonzero(as_mask(items.is_null())), side="right")] = False
    raw, spans = _raw(items), zip((ends - lengths)[long] * width, ends[long] * width, strict=True)
    hashes = np.empty((len(column), 2), np.uint64)
    hashes[long] = hash_bytes(raw[start:stop] for start, stop in spans)
    hashes[~long] = _hash_items(column.filter(~long).flatten(), lengths[~long])
    return hashes


def _hash_items(items: pa.Array, lengths: NDArray[np.int64]) -> Hashes:
    ends = np.cumsum(lengths)
    places = np.arange(len(items)) - np.repeat(ends - lengths, lengths) + 1
    sums = np.zeros((len(items) + 1, 2), np.uint64)
    np.cumsum(mix(hash_column(items) + places.astype(np.uint64)[:, None] * LANES), 0, out=sums[1:])
    return mix(sums[ends] - sums[ends - lengths] + LANES)
