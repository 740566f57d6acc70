"""`decontaminate` with `ngram`: filters texts that share a run of words with a test sample."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.core.samples.columns import KEY
from shardwright.core.samples.hashing import Hashes
from shardwright.core.samples.nested import items_of
from shardwright.core.samples.words import Runs, gram_hashes
from shardwright.index.columns import TestSet
from shardwright.index.selection import SampleIndex
from shardwright.index.selections.decontaminate import Contamination
from shardwright.util.words import counted, plural

SIEVE_BITS = 25


class SharesWordsWithTests(Contamination):
    def apply(self, index: SampleIndex) -> None:
        for test in self.tests:
            grams = self._grams_of(test, index.warnings)
            samples, matches = [], []
            for batch in index.kept("train", words=self.settings.compared):
                rows, owners = grams.first_hits(self._grams(batch["words"]))
                samples.append(batch["sample"].to_numpy()[rows])
                matches.append(owners)
            if any(map(len, samples)):
                matched = np.concatenate(matches)
                keys = test.take(matched, key=KEY)["key"]
                reason = "contaminated: shares a passage with ", keys, f" of {test.name}"
                details = self.match_details(test, matched, keys)
                index.drop(np.concatenate(samples), "filtered", *reason, **details)

    def _grams(self, words: pa.Array) -> Runs:
        assert self.settings.ngram
        counts, hashes = items_of(words)
        return gram_hashes(Runs(hashes.to_numpy(), counts.astype(np.int64)), self.settings.ngram)

    def _grams_of(self, test: TestSet, warnings: list[str]) -> "KnownGrams":
        assert self.settings.ngram
        hashes, owners, short = [np.empty(0, np.uint64)], [np.empty(0, np.int64)], 0
        for batch in test.scan({"words": self.settings.compared}):
            grams = self._grams(batch["words"])
            hashes.append(grams.hashes)
            owners.append(np.repeat(batch["sample"].to_numpy(), grams.counts))
            short += int(np.count_nonzero(items_of(batch["words"])[0] < self.settings.ngram))
        if short:
            warnings.append(
                f"decontaminate: in {test.name}, {counted('{n} <text has|texts have>', short)} "
                f"fewer than {plural(self.settings.ngram, 'word')}, and can match only a whole "
                "text. A lower `ngram` finds shorter passages."
            )
        return KnownGrams(np.concatenate(hashes), np.concatenate(owners))


class KnownGrams:
    """The grams of a test set, each with the first sample that has it."""

    def __init__(self, hashes: Hashes, owners: NDArray[np.int64]) -> None:
        self._hashes, firsts = np.unique(hashes, return_index=True)
        self._owners = owners[firsts]
        self._sieve = np.zeros(1 << SIEVE_BITS, bool)  # it spares most grams the search
        self._sieve[_start_of(self._hashes)] = True

    def first_hits(self, grams: Runs) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the texts that have a known gram, and the owner of the first in each."""
        likely = np.flatnonzero(self._sieve[_start_of(grams.hashes)])
        places = np.searchsorted(self._hashes, grams.hashes[likely]) % max(len(self._hashes), 1)
        hits = self._hashes[places] == grams.hashes[likely]
        texts = np.searchsorted(np.cumsum(grams.counts), likely[hits], side="right")
        rows, firsts = np.unique(texts, return_index=True)
        return rows, self._owners[places[hits][firsts]]


def _start_of(hashes: Hashes) -> NDArray[np.int64]:
    return (hashes >> np.uint64(64 - SIEVE_BITS)).view(np.int64)
