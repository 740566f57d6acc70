"""Word hashes and MinHash signatures, against plain Python."""

import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.core.samples import words
from shardwright.core.samples.signatures import signatures
from support.texts import ALPHABET, grams_of, jaccard, words_of


def hashed(texts, size):
    found = []
    for some in words.folded(pa.array(texts, pa.string())):
        grams = words.gram_hashes(words.word_hashes(some), size)
        found += [own.tolist() for own in np.split(grams.hashes, grams.starts[1:])]
    return found


@given(st.lists(st.none() | st.text(ALPHABET, max_size=30), max_size=8), st.integers(1, 4))
def test_grams_have_one_hash_if_and_only_if_they_have_the_same_words(texts, size):
    pairs = set()
    for text, hashes in zip(texts, hashed(texts, size), strict=True):
        pairs |= set(zip(grams_of(words_of(text or ""), size), hashes, strict=True))
    assert len(pairs) == len({gram for gram, _ in pairs}) == len({found for _, found in pairs})


def test_a_signature_depends_on_its_text_alone(monkeypatch):
    texts = ["", None, "one two", "a b c d e f g", "東京は日本の首都です", "x " * 99]
    together = signatures(pa.array(texts))
    monkeypatch.setattr(words, "BYTES_AT_ONCE", 1)
    assert (together == signatures(pa.array(texts[::-1]))[::-1]).all()


def similarity(one, other):
    first, second = signatures(pa.array([one, other]))
    return (first == second).mean()


def test_signatures_estimate_the_jaccard_similarity_without_bias():
    chance, errors = random.Random(0), []
    for _ in range(300):
        one = [f"w{chance.randrange(999)}" for _ in range(chance.randint(20, 300))]
        other = [word if chance.random() > 0.03 else "other" for word in one]
        texts = " ".join(one), " ".join(other)
        errors.append(similarity(*texts) - jaccard(*texts))
    assert abs(np.mean(errors)) < 0.006 and np.std(errors) < 0.032


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Hello, world!", "hello  world", True),
        ("C++", "C#", False),
        ("???", "!!!", False),
        ("room 12", "room 13", False),
        ("ＤＯＮ’T stop — the mu\xadsic now", "dont stop the music, now", True),
    ],
)
def test_what_counts_as_the_same_text(one, other, same):
    assert similarity(one, other) == same


@pytest.mark.parametrize(
    "letters", [range(0x4E00, 0x5200), range(0x3041, 0x3090), range(0xE01, 0xE2F)]
)
def test_scripts_without_spaces(letters):
    chance = random.Random(0)
    one, other = ("".join(map(chr, chance.choices(letters, k=900))) for _ in range(2))
    assert similarity(one, one[:450] + one[451:]) > 0.9 > 0.1 > similarity(one, other)
