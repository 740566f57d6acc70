"""Makes the training instances of NeMo's duplex decoder out of sentences.

An input has the direction, the context and the marked centre: `1 old ferry carried <extra_id_0> 42
<extra_id_1> .` Its `input_center` is `42`, and its target `forty two`. `direction` is 1 from
written to spoken, and 0 for the reverse. `semiotic_class_id` is the class's place in
`source.classes`.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.recipes import spans
from shardwright.core.samples.columns import as_mask
from shardwright.core.samples.nested import lists_of
from shardwright.formats.google_tn.moses import moses_for
from shardwright.formats.google_tn.sentences import Rejection, Sentence, parse_tokens

BACKWARD, FORWARD = 0, 1
DIRECTIONS = {"tn": [FORWARD], "itn": [BACKWARD], "joint": [BACKWARD, FORWARD]}
DIRECTION_NAMES = {FORWARD: "tn", BACKWARD: "itn"}
SILENT, AS_WRITTEN = "sil", "<self>"
CONTEXT = 3

Places = NDArray[np.int64]


@dataclass(frozen=True)
class InstanceMaker:
    """All that a worker process needs to convert any sentences."""

    mode: str
    lang: str
    augment: bool
    classes: Sequence[str]

    def of_block(self, sentences: Sequence[Sentence]) -> tuple[pa.RecordBatch, list[Rejection]]:
        """Make the instances. Each has its token's `line`, and a `variant` that tells it from the
        others of that line."""
        parsed, rejected = parse_tokens(sentences, self.classes)
        tokens, directions = Tokens(parsed, self.lang), DIRECTIONS[self.mode]
        at = tokens.centers
        # By the ending of a variant's name: the tokens to add, as `_random_widths` gives them.
        widths = {"": np.zeros((len(directions), 2, len(at)), np.int64)}
        if self.augment:
            seeds = [(n, sentences[n].seed) for n in parsed["sentence"].take(at).to_pylist()]
            widths["-augmented"] = _random_widths(seeds, len(directions))
        made = []
        for number, direction in enumerate(directions):
            for ending, width in widths.items():
                left, right = width[number]
                values = tokens.strings(direction, at - left, at + 1 + right) | {
                    "direction": np.full(len(at), direction),
                    "semiotic_class_id": parsed["class"].take(at),
                    "line": parsed["line"].take(at),
                    "variant": pa.repeat(DIRECTION_NAMES[direction] + ending, len(at)),
                }
                made.append(pa.record_batch(values))
        by_token = np.arange(len(made) * len(at)).reshape(len(made), len(at)).T.ravel()
        return pa.concat_batches(made).take(by_token), rejected


def _random_widths(seeds: list[tuple[int, int]], directions: int) -> Places:
    """Draw how many tokens to add, by direction, side and centre. `seeds` has the number and the
    seed of each centre's sentence."""
    draws = []
    for (_, seed), centers in groupby(seeds):
        chance = random.Random(seed)
        draws += [chance.random() for _ in centers for _ in range(2 * directions)]
    return np.where(np.reshape(draws, (-1, directions, 2)) < 0.5, 2, 1).transpose(1, 2, 0)


class Tokens:
    """Parsed sentences. Each token that is not silent or spoken as written is a centre."""

    def __init__(self, parsed: pa.RecordBatch, lang: str) -> None:
        self._written, spoken = parsed["written"], parsed["spoken"]
        self._is_silent = pc.equal(spoken, SILENT)
        is_plain = pc.or_(self._is_silent, pc.equal(spoken, AS_WRITTEN))
        self._spoken = pc.if_else(is_plain, self._written, spoken)
        self._words = cache(moses_for(lang).words)
        self.centers = np.flatnonzero(~as_mask(is_plain))
        owners = parsed["sentence"].to_numpy()
        own = owners[self.centers]
        self._edges = owners.searchsorted(own, "left"), owners.searchsorted(own, "right")
        """Where each centre's sentence starts and stops."""

    def strings(self, direction: int, starts: Places, stops: Places) -> dict[str, pa.Array]:
        """Make the input, its centre and the target, for a span of tokens around each centre."""
        before, after = (starts - CONTEXT, starts), (stops, stops + CONTEXT)
        if direction == FORWARD:
            given, wanted = self._written, self._spoken
            left = self._split(self._joined(given, *before), slice(-CONTEXT, None))
            right = self._split(self._joined(given, *after), slice(CONTEXT))
        else:
            given, wanted = self._silenced(self._spoken), self._silenced(self._written)
            left, right = self._joined(given, *before), self._joined(given, *after)
        center = self._split(self._joined(given, starts, stops))
        target = self._split(self._joined(wanted, starts, stops))
        pieces = str(direction), left, "<extra_id_0>", center, "<extra_id_1>", right
        text = pc.binary_join_element_wise(*pieces, " ", null_handling="skip")
        texts = pc.utf8_rtrim_whitespace(text), center.fill_null(""), target.fill_null("")
        return dict(zip(("input", "input_center", "target"), texts, strict=True))

    def _silenced(self, form: pa.Array) -> pa.Array:
        return pc.if_else(self._is_silent, "", form)

    def _joined(self, form: pa.Array, starts: Places, stops: Places) -> pa.Array:
        """Join the tokens of each span within its centre's sentence. An empty span is null."""
        starts, stops = starts.clip(*self._edges), stops.clip(*self._edges)
        counts = stops - starts
        texts = pc.binary_join(lists_of(counts, form.take(spans(starts, counts))), " ")
        return pc.if_else(counts > 0, texts, None)

    def _split(self, texts: pa.Array, kept: slice = slice(None)) -> pa.Array:
        """Put single spaces between the words that Moses finds. No words make a null."""
        distinct = texts.dictionary_encode()
        split = [" ".join(self._words(t)[kept]) or None for t in distinct.dictionary.to_pylist()]
        return pa.array(split, pa.string()).take(distinct.indices)
