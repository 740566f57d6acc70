"""Finds each member's table row, for all inputs at once."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from shardwright.core.samples.columns import as_mask
from shardwright.index.join import strings
from shardwright.util.media import MEDIA_EXTENSIONS

RowNumbers = NDArray[np.int32]


@dataclass(frozen=True)
class RowMatches:
    rows: RowNumbers
    """For each member its row, or -1."""
    repeated: RowNumbers
    """Rows whose key an earlier row has."""
    unused: NDArray[np.intp]
    """Other rows that no member matched."""


def match_members(keys: pa.Array, paths: Sequence[pa.Array]) -> RowMatches:
    """A member takes the row whose key is the longest ending of its path, at a folder boundary.

    Only a member without such a row is matched again with media extensions ignored. A key with
    another extension than the member's then serves only if no other member has a claim to it.
    """
    seed = 0
    while True:
        try:
            return _match(keys, paths, seed)
        except Collision:
            seed += 1


def _match(keys: pa.Array, paths: Sequence[pa.Array], seed: int) -> RowMatches:
    index = KeyIndex(keys, _normalise, seed)
    rows, repeated = index.find(paths), index.repeated
    del index
    if (missing := rows < 0).any():
        left = pa.chunked_array(paths).filter(missing).chunks
        rows[missing] = KeyIndex(keys, _bare, seed).find(left)
        loose = np.flatnonzero(missing & (rows >= 0))
        shared = loose[np.bincount(rows[rows >= 0])[rows[loose]] > 1]
        if len(shared):
            taken = _normalise(keys.take(rows[shared]))
            rows[shared[as_mask(pc.not_equal(taken, _bare(taken)))]] = -1
    idle = np.ones(len(keys), bool)
    idle[rows[rows >= 0]] = idle[repeated] = False
    return RowMatches(rows, repeated, np.flatnonzero(idle))


class Collision(Exception):
    """Two names have one hash. Another seed parts them."""


class KeyIndex:
    """The first row of each key, by sorted hashes: 12 bytes a row, where Arrow's hash table
    takes over 100. Every hit is compared with the key itself, so a match is exact."""

    def __init__(self, keys: pa.Array, form: Callable[[pa.Array], pa.Array], seed: int) -> None:
        self.keys, self.form, self.seed = keys, form, seed
        hashes, depths, start = np.empty(len(keys), np.uint64), set(), 0
        named = np.empty(len(keys), bool)
        for piece in map(form, strings.pieces([keys])):
            hashes[start : start + len(piece)] = self._hash(piece)
            named[start : start + len(piece)] = as_mask(pc.not_equal(piece, ""))
            depths.update(np.flatnonzero(np.bincount(strings.count(piece, "/"))).tolist())
            start += len(piece)
        self.depths = sorted(depths, reverse=True)

        order = np.argsort(hashes).astype(np.int32)
        order = order[named[order]]
        hashes = hashes[order]
        new = np.ones(len(hashes), bool)
        new[1:] = hashes[1:] != hashes[:-1]
        self.hashes, self.rows, self.repeated = hashes, order, order[:0]
        if not new.all():
            self.hashes, self.rows = hashes[new], np.minimum.reduceat(order, np.flatnonzero(new))
            firsts = self.rows[np.cumsum(new, dtype=np.int32) - 1]
            again = order != firsts
            self._confirm(firsts[again], form(keys.take(order[again])))
            self.repeated = np.sort(order[again])

    def find(self, paths: Iterable[pa.Array]) -> RowNumbers:
        found = [np.empty(0, np.int32)]
        for piece in map(self.form, strings.pieces(paths)):
            rows = np.full(len(piece), -1, np.int32)
            for depth in self.depths if len(self.rows) else ():
                if (pending := rows < 0).any():
                    left = piece if pending.all() else piece.filter(pending)
                    rows[pending] = self._look_up(strings.tails(left, "/", depth + 1))
            found.append(rows)
        return np.concatenate(found)

    def _look_up(self, names: pa.Array) -> RowNumbers:
        hashes = self._hash(names)
        order = np.argsort(hashes)  # in order, the search stays in the processor's cache
        places = np.empty(len(names), np.intp)
        places[order] = np.searchsorted(self.hashes, hashes[order]).clip(0, len(self.hashes) - 1)
        rows, hit = self.rows[places], self.hashes[places] == hashes
        self._confirm(rows[hit], names.filter(hit))
        return np.where(hit, rows, -1)

    def _confirm(self, rows: RowNumbers, names: pa.Array) -> None:
        keys = self.keys.take(rows).cast(pa.large_string())
        differ = pc.not_equal(keys, names)
        if differ.true_count and not self.form(keys.filter(differ)).equals(names.filter(differ)):
            raise Collision

    def _hash(self, names: pa.Array) -> NDArray[np.uint64]:
        values = names.view(pa.large_binary()).to_numpy(zero_copy_only=False)
        return np.fromiter(map(xxh3_64_intdigest, values, repeat(self.seed)), np.uint64, len(names))


def rooted(keys: pa.Array, strip: str | None, folder: str) -> pa.Array:
    """The keys without the start `strip`, and then with that of the folder."""
    keys = _normalise(keys)
    if start := _normalise(pa.array([strip]))[0].as_py():
        keys = pc.if_else(
            pc.starts_with(keys, start), pc.utf8_slice_codeunits(keys, len(start)), keys
        )
    if not folder:
        return keys
    prefix, slash = (pa.scalar(text, keys.type) for text in (folder, "/"))
    return pc.if_else(pc.equal(keys, ""), keys, pc.binary_join_element_wise(prefix, keys, slash))


def _normalise(names: pa.Array) -> pa.Array:
    """With forward slashes, in one Unicode normal form, and without a leading `./` or spaces."""
    names = pc.ascii_trim_whitespace(names.cast(pa.large_string()).fill_null(""))
    if strings.holds(names, "\\"):
        names = pc.replace_substring(names, "\\", "/")
    if pc.starts_with(names, "./").true_count or pc.starts_with(names, "/").true_count:
        names = pc.replace_substring_regex(names, r"^(\.?/)+", "")
    if (foreign := pc.invert(pc.string_is_ascii(names))).true_count:
        composed = [unicodedata.normalize("NFC", s) for s in names.filter(foreign).to_pylist()]
        names = pc.replace_with_mask(names, foreign, pa.array(composed, names.type))
    return names


def _bare(names: pa.Array) -> pa.Array:
    """Without a media extension. In `22.05` there is none."""
    names = _normalise(names)
    endings = pc.ascii_lower(strings.tails(names, "."))
    cut = pc.binary_length(endings).to_numpy() + 1
    is_media = as_mask(pc.is_in(endings, pa.array(list(MEDIA_EXTENSIONS), endings.type)))
    return strings.shortened(names, cut * (is_media & (cut < pc.binary_length(names).to_numpy())))
