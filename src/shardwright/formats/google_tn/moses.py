"""The Moses word splitter, with the same output as `sacremoses` in a fraction of its time."""

import re
from functools import cache

from sacremoses import MosesTokenizer

Rule = tuple[re.Pattern[str], str]


class Moses(MosesTokenizer):
    LOWER = frozenset(MosesTokenizer.IsLower)
    ALPHA = frozenset(MosesTokenizer.IsAlpha)
    INERT = frozenset(MosesTokenizer.IsAlnum + "-")
    """No rule splits a word of these characters."""

    def words(self, text: str) -> list[str]:
        """Split a text. Most are words and lone marks, which Moses would leave as they are."""
        words = text.split()
        if "DOTMULTI" not in text and all(map(self._stays_whole, words)):
            return words
        moses = _for_ascii(self.lang) if text.isascii() else self
        return moses.tokenize(text, escape=False, return_str=True).split()

    def _stays_whole(self, word: str) -> bool:
        return word > " " if len(word) == 1 else self.INERT.issuperset(word)

    # The originals of these two build a set of the whole alphabet on every call.

    def islower(self, text: str) -> bool:
        return self.LOWER.issuperset(text)

    def isanyalpha(self, text: str) -> bool:
        return not self.ALPHA.isdisjoint(text)


@cache
def moses_for(lang: str) -> Moses:
    return Moses(lang=lang)


@cache
def _for_ascii(lang: str) -> Moses:
    """Moses' patterns list whole alphabets, which are slow to search. These list only ASCII."""

    def narrowed(rule: Rule) -> Rule:
        pattern, replacement = rule
        return re.compile(pattern.pattern.encode("ascii", "ignore").decode()), replacement

    moses = Moses(lang=lang)
    for name in ("PAD_NOT_ISALNUM", "COMMA_SEPARATE_1", "COMMA_SEPARATE_2", "COMMA_SEPARATE_3"):
        setattr(moses, name, narrowed(getattr(moses, name)))
    moses.ENGLISH_SPECIFIC_APOSTROPHE = [*map(narrowed, Moses.ENGLISH_SPECIFIC_APOSTROPHE)]
    return moses
