"""Makes the training instances of NeMo's duplex decoder out of sentences.

An input has the direction, the context and the marked centre: `1 old ferry carried <extra_id_0> 42
<extra_id_1> .` Its `input_center` is `42`, and its target `forty two`. `direction` is 1 from
written to spoken, and 0 for the reverse. `semiotic_class_id` is the class's place in
`source.classes`.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from shardwright.formats.google_tn.moses import moses_for
from shardwright.formats.google_tn.sentences import BadSentence, Token, parse_sentence

BACKWARD, FORWARD = 0, 1
DIRECTIONS = {"tn": [FORWARD], "itn": [BACKWARD], "joint": [BACKWARD, FORWARD]}
DIRECTION_NAMES = {FORWARD: "tn", BACKWARD: "itn"}
SILENT, AS_WRITTEN = "sil", "<self>"
CONTEXT = 3

Words = Callable[[str], list[str]]


class Instance(NamedTuple):
    line: int
    variant: str
    """Tells apart the instances of one line."""
    input: str
    input_center: str
    target: str
    direction: int
    semiotic_class_id: int


@dataclass(frozen=True)
class InstanceMaker:
    """All that a worker process needs to convert any of one file's sentences."""

    mode: str
    lang: str
    augment: bool
    class_ids: dict[str, int]

    def of_block(
        self, block: Sequence[tuple[bytes, int, int]]
    ) -> tuple[list[Instance], list[tuple[int, str]]]:
        """Make the instances of some sentences, each given as its text, line and seed.

        It also gives the line and the reason of each sentence that is rejected.
        """
        words = cache(moses_for(self.lang).words)
        instances: list[Instance] = []
        rejected = []
        for data, line, seed in block:
            try:
                tokens = parse_sentence(data, line, self.class_ids)
            except BadSentence as error:
                rejected.append(error.args)
            else:
                instances += self._of_sentence(tokens, seed, words)
        return instances, rejected

    def _of_sentence(self, tokens: list[Token], seed: int, words: Words) -> Iterator[Instance]:
        chance = random.Random(seed) if self.augment else None
        for at, token in enumerate(tokens):
            if token.spoken in (SILENT, AS_WRITTEN):
                continue
            for direction in DIRECTIONS[self.mode]:
                name = DIRECTION_NAMES[direction]
                spans = {name: (at, at + 1)}
                if chance:
                    left = 2 if chance.random() < 0.5 else 1
                    right = 2 if chance.random() < 0.5 else 1
                    spans[f"{name}-augmented"] = max(at - left, 0), at + 1 + right
                for variant, (start, stop) in spans.items():
                    texts = strings(tokens, start, stop, direction, words)
                    kind = self.class_ids[token.kind]
                    yield Instance(token.line, variant, *texts, direction, kind)


def strings(
    tokens: list[Token], start: int, stop: int, direction: int, words: Words
) -> tuple[str, str, str]:
    """Make the input, its centre and the target, for the span `tokens[start:stop]`."""
    before, after = tokens[max(start - CONTEXT, 0) : start], tokens[stop : stop + CONTEXT]
    span = tokens[start:stop]
    if direction == BACKWARD:
        span = [token for token in span if token.spoken != SILENT]
    written = " ".join(words(_written(span)))
    spoken = " ".join(words(" ".join([_spoken(token, token.written) for token in span])))
    if direction == FORWARD:
        left, right = words(_written(before))[-CONTEXT:], words(_written(after))[:CONTEXT]
        center, target = written, spoken
    else:
        left, right = ([_spoken(token, "") for token in side] for side in (before, after))
        center, target = spoken, written
    middle = [center] if center else []
    pieces = [str(direction), *left, "<extra_id_0>", *middle, "<extra_id_1>", *right]
    return " ".join(pieces).strip(), center, target


def _written(tokens: list[Token]) -> str:
    return " ".join([token.written for token in tokens])


def _spoken(token: Token, if_silent: str) -> str:
    if token.spoken == SILENT:
        return if_silent
    return token.written if token.spoken == AS_WRITTEN else token.spoken
