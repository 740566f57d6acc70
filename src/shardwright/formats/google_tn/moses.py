"""The Moses word splitter, with the same output as `sacremoses` in a fraction of its time."""

from functools import cache

from sacremoses import MosesTokenizer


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
        return self.tokenize(text, escape=False, return_str=True).split()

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
