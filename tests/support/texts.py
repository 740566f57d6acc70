"""Words, grams and similarities in plain Python, for texts in Latin letters and Chinese."""

import re
import unicodedata

ALPHABET = "abAßé1 \n\0.,-_'’東京ﬁ"


def words_of(text):
    text = re.sub("['’]", "", unicodedata.normalize("NFKC", text).casefold())
    return re.findall(r"[一-鿿]|[^\W_一-鿿]+", text)


def grams_of(words, size):
    count = max(len(words) - size + 1, bool(words))
    return [tuple(words[start : start + size]) for start in range(count)]


def jaccard(one, other):
    first, second = (set(grams_of(words_of(text), 5)) for text in (one, other))
    return len(first & second) / len(first | second)
