"""MinHash signatures: the share of places in which two agree estimates the Jaccard similarity of
their texts' word 5-grams."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.samples.hashing import hash_bytes, mix
from shardwright.core.samples.words import folded, gram_hashes, word_hashes

GRAM, PLACES = 5, 256
"""With half the places, pages that share 60% as boilerplate would now and then pass for 80%."""
FACTORS = mix(np.arange(1, PLACES + 1, dtype=np.uint64)) | np.uint64(1)
"""One for each place. Multiplying by an odd number permutes the hashes."""
STOPS = re.compile(r"[\s.,;:!?\"“”„«»()¿¡。、]+")

Signatures = NDArray[np.uint16]


def signatures(texts: pa.Array) -> Signatures:
    """Sign each text. The result has the shape (texts, `PLACES`)."""
    return np.concatenate([np.empty((0, PLACES), np.uint16), *map(_sign, folded(texts))])


def signature_column(texts: pa.Array) -> pa.Array:
    """Return `signatures` as bytes. A null stays one, and so is like nothing."""
    data = pa.py_buffer(signatures(texts))
    signed = pa.Array.from_buffers(pa.binary(2 * PLACES), len(texts), [None, data])
    return pc.if_else(texts.is_valid(), signed, None) if texts.null_count else signed


def as_signatures(column: pa.Array) -> Signatures:
    """Reverse `signature_column`. What stands for a null means nothing."""
    places = np.frombuffer(column.buffers()[1], np.uint16, (column.offset + len(column)) * PLACES)
    return places.reshape(-1, PLACES)[column.offset :]


def _sign(texts: list[str]) -> Signatures:
    words = word_hashes(texts)
    grams, short = gram_hashes(words, GRAM), words.counts < GRAM
    counts = np.maximum(grams.counts, 1)
    starts, hashes = np.cumsum(counts) - counts, np.empty(counts.sum(), np.uint64)
    hashes[np.repeat(~short, counts)] = grams.hashes[np.repeat(~short, grams.counts)]
    hashes[starts[short]] = hash_bytes(_whole(texts[row]) for row in np.flatnonzero(short))[:, 0]

    # Halves are quicker to multiply than whole hashes.
    low, high = hashes.astype(np.uint32), (hashes >> np.uint64(32)).astype(np.uint32)
    least, permuted = np.empty((PLACES, len(texts)), np.uint32), np.empty_like(low)
    for place, factor in enumerate(FACTORS.astype(np.uint32)):
        np.multiply(low, factor, out=permuted)
        permuted += high
        np.minimum.reduceat(permuted, starts, out=least[place])
    least ^= least >> np.uint32(16)  # sixteen bits are enough to tell two apart
    return least.T.astype(np.uint16, order="C")


def _whole(text: str) -> bytes:
    """Spell a text that is too short for a gram. Its symbols count: `C++` is not `C#`."""
    return (STOPS.sub(" ", text).strip() or text.strip()).encode()
