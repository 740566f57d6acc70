"""Hashes the words of many texts at once, and their n-grams, whatever their case and punctuation.

A word is a run of letters, digits and marks, after NFKC and case folding. An apostrophe within it
is left out. Scripts without spaces have no such runs: there a character or a few are a word.
"""

import functools
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.bounds import Bounds
from shardwright.core.samples.hashing import Hashes, mix
from shardwright.core.samples.nested import lists_of

VERSION = f"1, Unicode {unicodedata.unidata_version}"
"""In the names of the parts with these hashes or signatures. Raise it when they change."""
BYTES_AT_ONCE = 1 << 18
"""The arrays for so much text stay in the processor's cache."""
BASE = 0x9E3779B97F4A7C15
INVERSE = pow(BASE, -1, 2**64)

UNKNOWN, SILENT, SPACE, LETTER, FIRST_LETTER, WHOLE_WORD = range(6)
ROLES = np.zeros(0x110000, np.uint8)
"""What each character does in a word. It is filled in as characters are met."""
BY_CHARACTER = ("CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC", "YI ", "BOPOMOFO")
BY_SYLLABLE = ("THAI", "LAO", "KHMER", "MYANMAR", "TAI ", "JAVANESE", "BALINESE")


@dataclass(frozen=True)
class Runs:
    """Hashes end to end, and how many belong to each text."""

    hashes: NDArray[Any]
    counts: NDArray[np.int64]

    @property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.counts) - self.counts


def folded(texts: pa.Array) -> Iterator[list[str]]:
    """Yield the texts, normalised and some at a time. A null is empty."""
    sizes = pc.binary_length(texts.cast(pa.string())).fill_null(0).to_numpy().astype(np.int64)
    for start, stop in Bounds(None, BYTES_AT_ONCE).ranges(sizes + 1):
        some = texts[start:stop].to_pylist()
        yield [unicodedata.normalize("NFKC", text or "").casefold() for text in some]


def word_hashes(texts: list[str]) -> Runs:
    """Hash each word of some `folded` texts."""
    points = np.frombuffer(" ".join(["", *texts, ""]).encode("utf-32-le"), np.uint32)
    text_ends = np.cumsum([len(text) + 1 for text in texts], dtype=np.int64)
    roles = _roles(points)
    if (silent := np.flatnonzero(roles == SILENT)).size:
        points, roles = np.delete(points, silent), np.delete(roles, silent)
        text_ends -= np.searchsorted(silent, text_ends)
    before, after = roles[:-1], roles[1:]
    cuts = (after != LETTER) | (before == SPACE) | (before == WHOLE_WORD)
    starts = np.flatnonzero(cuts & (after != SPACE))
    ends = np.flatnonzero(cuts & (before != SPACE))
    hashes = _range_hashes(points[1:], starts, ends)
    return Runs(hashes, np.diff(np.searchsorted(starts, text_ends), prepend=0))


def word_lists(texts: pa.Array) -> pa.Array:
    """Return each text's words as hashes of 32 bits, which is enough within an n-gram."""
    pieces = [word_hashes(some) for some in folded(texts)]
    hashes = np.concatenate([np.empty(0, np.uint32), *(p.hashes.astype(np.uint32) for p in pieces)])
    counts = np.concatenate([np.empty(0, np.int64), *(piece.counts for piece in pieces)])
    return lists_of(counts, pa.array(hashes), texts)


def gram_hashes(words: Runs, size: int) -> Runs:
    """Hash each `size` words in a row. A text with fewer has one gram, and an empty one none."""
    counts = np.maximum(words.counts - size + 1, np.minimum(words.counts, 1))
    skipped = words.starts - (np.cumsum(counts) - counts)
    starts = np.arange(counts.sum()) + np.repeat(skipped, counts)
    ends = starts + np.repeat(np.minimum(words.counts, size), counts)
    return Runs(_range_hashes(words.hashes, starts, ends), counts)


def _range_hashes(
    values: NDArray[Any], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> Hashes:
    """Hash each range as a polynomial, which is the difference of two running sums."""
    sums = np.zeros(len(values) + 1, np.uint64)
    np.cumsum(values * _powers(BASE, len(values)), out=sums[1:])
    return mix((sums[ends] - sums[starts]) * _powers(INVERSE, len(values))[starts])


def _powers(base: int, count: int) -> Hashes:
    if count <= 2 * BYTES_AT_ONCE:
        return _first_powers(base, 2 * BYTES_AT_ONCE)[:count]
    return _first_powers.__wrapped__(base, count)


@functools.cache
def _first_powers(base: int, count: int) -> NDArray[Any]:
    return np.cumprod(np.full(count, base, np.uint64))


def _roles(points: NDArray[np.uint32]) -> NDArray[np.uint8]:
    roles = ROLES.take(points)
    if roles.all():
        return roles
    for point in np.unique(points[roles == UNKNOWN]).tolist():
        ROLES[point] = _role(chr(point))
    return ROLES.take(points)


def _role(character: str) -> int:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if character in "'’ʼ" or name.startswith("VARIATION"):
        return SILENT
    if category == "Cf":  # such as a soft hyphen
        return SPACE if name == "ZERO WIDTH SPACE" else SILENT
    if category == "So":  # such as an emoji
        return WHOLE_WORD
    if category[0] not in "LNM":
        return SPACE
    if name.startswith(BY_CHARACTER):
        return WHOLE_WORD
    # A third of these scripts' letters start a word, which gives words about their real length.
    if name.startswith(BY_SYLLABLE) and ord(character) % 3 == 0:
        return FIRST_LETTER
    return LETTER
