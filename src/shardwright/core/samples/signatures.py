"""MinHash signatures: the share of places in which two agree estimates the Jaccard similarity of
their texts' word 5-grams."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.samples.hashing import hash_bytes, mix
from shardwright.core.samples.words import BASE, folded, gram_hashes, word_hashes

GRAM, PLACES = 5, 128
FACTORS = mix(np.arange(1, PLACES + 1, dtype=np.uint64)) | np.uint64(1)
"""Multiplying by an odd number permutes the hashes."""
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


def _sign(texts: list[str]) -> Signatures:
    words = word_hashes(texts)
    grams, short = gram_hashes(words, GRAM), words.counts < GRAM
    least = np.empty((PLACES, len(texts)), np.uint64)
    if not short.all():
        hashes, counts = grams.hashes[np.repeat(~short, grams.counts)], grams.counts[~short]
        starts, permuted = np.cumsum(counts) - counts, np.empty_like(hashes)
        least[:, ~short] = [
            np.minimum.reduceat(np.multiply(hashes, factor, out=permuted), starts)
            for factor in FACTORS
        ]
    wholes = hash_bytes(_whole(texts[row]) for row in np.flatnonzero(short))
    least[:, short] = FACTORS[:, None] * wholes[:, 0]
    # Sixteen bits of each are enough to tell two apart, but not its first, which are mostly 0.
    return (least.T * np.uint64(BASE) >> np.uint64(48)).astype(np.uint16, order="C")


def _whole(text: str) -> bytes:
    """Spell a text that is too short for a gram. Its symbols count: `C++` is not `C#`."""
    return (STOPS.sub(" ", text).strip() or text.strip()).encode()
