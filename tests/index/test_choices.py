"""`decontaminate`, `dedup.near` and `top` against brute force, and the search among many."""

import math
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright.index.columns import Columns
from shardwright.index.criteria import to_store
from shardwright.index.selections.decontaminate import Contamination
from shardwright.index.vectors import cosines, near
from support.planning import plan


class Exam(Columns):
    splits = pa.array(["test"])

    def __init__(self, vectors):
        super().__init__("other", [len(vectors)])
        self._rows = pa.record_batch({"v": as_lists(vectors), "__key__": ["k"] * len(vectors)})

    def _read(self, piece, columns):
        criteria = [column for column in columns if not isinstance(column, str)]
        yield to_store(self._rows, criteria).append_column("__key__", self._rows["__key__"])


def as_lists(vectors):
    return pa.array([row if row.any() else None for row in vectors], pa.list_(pa.float64()))


def cosine(a, b):
    a, b = a.astype(float), b.astype(float)
    return round(a @ b / math.sqrt((a @ a) * (b @ b)), 12) if a.any() and b.any() else -1


def brute_force(ours, theirs, keys, prefer, score, in_train, threshold, top):
    """Each dropped sample, with why and its match."""

    def likeness(a, b):
        return cosine(a, b) if threshold else int(a.any() and (a == b).all())

    if threshold:
        ours, theirs = (cosines.unit_rows(side)[0] for side in (ours, theirs))
    least, dropped, kept = threshold or 1, {}, []
    for n in np.flatnonzero(in_train):
        found = [likeness(ours[n], other) for other in theirs]
        if max(found) >= least:
            dropped[n] = ("contaminated", np.argmax(found))
    prefer = np.nan_to_num(prefer, nan=-99)
    for n in sorted(
        set(range(len(keys))) - set(dropped), key=lambda n: (in_train[n], -prefer[n], n)
    ):
        if matches := [k for k in kept if likeness(ours[n], ours[k]) >= least]:
            dropped[n] = ("near duplicate" if threshold else "same content", matches[0])
        else:
            kept.append(n)
    left = [n for n in kept if in_train[n]]
    count = top.get("count") or math.ceil(Fraction(str(top["share"])) * len(left))
    ranked = sorted((n for n in left if not np.isnan(score[n])), key=lambda n: (-score[n], keys[n]))
    return dropped | dict.fromkeys(set(left) - set(ranked[:count]), "top")


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    sizes=st.tuples(st.integers(0, 50), st.integers(1, 8), st.integers(1, 8), st.integers(2, 5)),
    threshold=st.sampled_from([None, 0.5, 0.8, 0.95, 0.99, 1]),
    top=st.sampled_from([{"share": 0.1}, {"share": 0.3}, {"share": 1}, {"count": 4}]),
    most_pairs=st.sampled_from([0, 10, 10**6]),
)
def test_the_three_choices_equal_brute_force(seed, sizes, threshold, top, most_pairs):
    """Small whole numbers give many ties, copies, zeros and cosines right at the threshold."""
    (train, held, tested, size), chance = sizes, np.random.default_rng(seed)
    total = train + held
    keys = [f"k{number}" for number in chance.permutation(total)]
    prefer, score = chance.choice([np.nan, -1, 0, 1, 2], (2, total))
    ours, theirs = (chance.integers(-1, 3, (n, size)).astype(float) for n in (total, tested))
    ours[-1, 0] = theirs[0, 0] = 1
    columns = {"__key__": keys, "v": as_lists(ours), "prefer": prefer, "score": score}
    rows = pa.table(columns).to_pylist()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(near, "MOST_PAIRS", most_pairs)
        for module, name, value in [
            (near, "ROWS", 9),
            (cosines, "ROWS", 7),
            (cosines, "COLUMNS", 5),
        ]:
            patch.setattr(module, name, value)
        patch.setattr(Contamination, "tests", [Exam(theirs)])
        made = plan(
            {"a": rows[:train], "test": rows[train:]},
            decontaminate={"against": "other", "column": "v", "near": threshold},
            dedup={"column": "v", "near": threshold, "prefer": "prefer"},
            top={"column": "score", **top},
        )

    found = {
        n: "top" if drop["match"] is None else (drop["reason"].partition(":")[0], drop["match"])
        for n, drop in made.drops.items()
    }
    in_train = np.arange(total) < train
    assert found == brute_force(ours, theirs, keys, prefer, score, in_train, threshold, top)
    assert sorted([*made.sides, *found]) == list(range(total))


def test_among_many_the_copies_are_found_alike_on_any_threads_and_in_little_memory(monkeypatch):
    chance = np.random.default_rng(0)
    vectors = chance.normal(size=(40, 64))[chance.integers(0, 40, 9000)]
    vectors += chance.normal(size=vectors.shape)
    vectors[8000:8500] = vectors[:500] + 0.3 * chance.normal(size=(500, 64))
    vectors[8500:] = vectors[600]  # a placeholder
    unit, samples = cosines.unit_rows(vectors)[0], np.arange(9000)
    exact = near.near_duplicates(unit, samples, 0.95, 0, 1)
    assert len(exact.samples) > 990

    monkeypatch.setattr(near, "EXACT_UP_TO", 1000)
    found = near.near_duplicates(unit, samples, 0.95, 0, 1)
    assert set(found.samples) <= set(exact.samples)
    assert len(found.samples) >= len(exact.samples) - 5
    assert not set(found.others) & set(found.samples)
    assert min(cosine(*unit[[a, b]]) for a, b in zip(*found[:2], strict=True)) >= 0.95
    monkeypatch.setattr(near, "MOST_PAIRS", 5000)
    np.testing.assert_array_equal(near.near_duplicates(unit, samples, 0.95, 0, 3), found)
