"""`dedup.minhash`, `decontaminate.ngram` and `source.budget`, against plain Python."""

import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.core.samples.signatures import PLACES, signatures
from shardwright.index.selections import minhash
from shardwright.index.selections.budget import fitting
from shardwright.storage.result.summary import summarise
from shardwright.util.errors import BuildError
from support.inputs import write, write_parquet
from support.texts import grams_of, jaccard, words_of

PARQUET = {"format": "parquet"}


def source(folder):
    return {"format": "parquet", "files": f"{folder}/*.parquet", "key_column": "id"}


def write_texts(project, folder, texts, **more):
    """In three files, with each text's number for its key."""
    table = pa.table({"id": range(len(texts)), "text": pa.array(texts, pa.string()), **more})
    step = -(-len(texts) // 3)
    for number in range(3):
        write_parquet(project / f"{folder}/{number}.parquet", table[number * step :][:step])


def matches(project):
    return {int(drop["key"]): int(drop["match_key"]) for drop in project.dropped()}


def edited(chance, words, rate):
    return [word if chance.random() > rate else f"x{chance.randrange(99)}" for word in words]


def greedy(texts, order, threshold):
    """Compare each text with every kept one that shares a band, and return the duplicates."""
    signed, width = signatures(pa.array(texts)), minhash.band_width(threshold)
    count, kept, twins = minhash.BANDED // width, [], {}
    for number in (number for number in order if texts[number]):
        same = signed[kept] == signed[number]
        bands = same[:, : count * width].reshape(len(kept), count, width)
        equal = same.sum(axis=1) * bands.all(axis=2).any(axis=1)
        if kept and equal.max() >= threshold * PLACES:
            twins[number] = kept[equal.argmax()]
        else:
            kept.append(number)
    return twins


@pytest.mark.parametrize("seed", range(2))
def test_minhash_drops_what_a_plain_loop_does_and_a_new_threshold_signs_nothing(project, seed):
    chance, words = random.Random(seed), []
    for _ in range(300):  # chains of copies, each a little further from the first
        fresh = [f"w{chance.randrange(999)}" for _ in range(chance.choice([1, 4, 5, 60, 200]))]
        is_copy = words and chance.random() < 0.7
        words.append(edited(chance, chance.choice(words), 0.012) if is_copy else fresh)
    texts = [*map(" ".join, words), None, None, "", ""]
    scores = [chance.randrange(5) for _ in texts]
    write_texts(project, "raw", texts, score=scores)
    order = sorted(range(len(texts)), key=lambda number: -scores[number])
    project.configure(source=source("raw"), output=PARQUET)
    for threshold, converted in [(0.5, 3), (1.0, 0), (0.8, 0)]:
        dedup = {"column": "text", "minhash": threshold, "prefer": "score"}
        assert project.configure(dedup=dedup).build().made["parts"] == converted
        assert matches(project) == greedy(texts, order, threshold)
    long = {pair for pair in matches(project).items() if len(texts[pair[0]].split()) > 4}
    assert len(long) > 30 and min(jaccard(texts[a], texts[b]) for a, b in long) > 0.6
    kept = [row["text"] for row in project.rows() if len((row["text"] or "").split()) > 4]
    assert max(jaccard(a, b) for n, a in enumerate(kept) for b in kept[:n]) < 0.9


def test_boilerplate_and_repeats_cost_a_bounded_number_of_comparisons(project, monkeypatch):
    chance, reads, read = random.Random(0), Counter(), minhash.bytes_at
    shared = " ".join(f"w{number}" for number in range(100))
    pages = [f"{shared} " + " ".join(f"x{chance.random()}" for _ in range(15)) for _ in range(600)]
    write_texts(project, "raw", [*pages, *["again"] * 3000])
    monkeypatch.setattr(minhash, "MOST_KEPT", 2)
    monkeypatch.setattr(minhash, "bytes_at", lambda *a: reads.update([a[2]]) or read(*a))
    dedup = {"column": "text", "minhash": 0.8}
    project.configure(source=source("raw"), dedup=dedup, output=PARQUET).build()
    assert project.counts()["duplicate"] == 2999
    assert 2 * 2999 < reads[minhash.SIZE] < 2 * 2999 + 600 * 12
    assert project.dropped()[0]["reason"] == "near duplicate: similarity 1.00 with 600"


def test_minhash_keeps_the_copy_outside_train_and_no_copy_of_what_is_removed(project):
    write_parquet(project / "train.parquet", {"id": [0, 1, 2, 3], "text": ["a", "b", "B!", "c"]})
    write_parquet(project / "test.parquet", {"id": [4], "text": ["A."]})
    write(project / "remove.txt", "1\n")
    files = {split: f"{split}.parquet" for split in ("train", "test")}
    project.configure(source=source("") | {"files": files}, output=PARQUET, remove="remove.txt")
    project.configure(dedup={"column": "text", "minhash": 0.8}).build()
    assert [row["id"] for split in files for row in project.rows(split=split)] == [3, 4]
    with pytest.raises(BuildError, match="'id' is int64, not text"):
        project.configure(dedup={"column": "id", "minhash": 0.8}).build()


@pytest.mark.parametrize("seed", range(2))
def test_ngrams_are_found_as_a_plain_loop_finds_them(project, seed):
    chance = random.Random(seed)

    def text(most):
        words = chance.choices(
            ["a", "B", "b", "don't", "DONT", "é", "東", "京"], k=chance.randrange(most)
        )
        return "".join(word + chance.choice([" ", ", ", "\n", " - "]) for word in words)

    tests, texts = [*(text(12) for _ in range(20)), None], [*(text(40) for _ in range(200)), None]
    write_texts(project, "tests", tests)
    write_texts(project, "raw", texts)
    project.configure("tests", source=source("tests"), output=PARQUET).build("tests")
    project.configure(source=source("raw"), output=PARQUET)
    for size, converted in [(4, 3), (6, 0)]:
        known, expected = {}, {}
        for number, test in enumerate(tests):
            for gram in grams_of(words_of(test or ""), size):
                known.setdefault(gram, number)
        for number, own in enumerate(texts):
            if hits := [known[g] for g in grams_of(words_of(own or ""), size) if g in known]:
                expected[number] = hits[0]
        project.configure(decontaminate={"against": "tests", "column": "text", "ngram": size})
        assert project.build().made["parts"] == converted
        assert expected and matches(project) == expected
    drop = project.dropped()[0]
    assert drop["reason"] == f"contaminated: shares a passage with {drop['match_key']} of tests"
    assert "fewer than 6 words" in project.manifest()["warnings"][0]


@given(st.lists(st.integers(0, 30)), st.integers(0, 200))
def test_each_size_is_taken_that_still_fits(sizes, room):
    expected, left = [], room
    for size in sizes:
        expected.append(size <= left)
        left -= size * expected[-1]
    assert fitting(np.array(sizes, np.int64), room).tolist() == expected


def mixed(project, **budget):
    """`big` has about 40,000 tokens and `small` 2,000, in samples of very different lengths."""
    for name, count in {"big": 400, "small": 20}.items():
        lengths = np.random.default_rng(count).lognormal(4, 1.1, count).astype(int) + 1
        write_texts(project, name, [""] * count, input_ids=[[1] * length for length in lengths])
        output = PARQUET | {"samples_per_shard": 150}
        project.configure(name, source=source(name), output=output).build(name)
    mix = {"mix": {"big": 7, "small": 3}, "budget": budget}
    return project.configure(source=mix, output=PARQUET)


def test_a_budget_thins_one_dataset_and_repeats_another(project):
    mixed(project, tokens=20_000).configure(split={"validation": 0.1}).build()
    tokens, uses = Counter(), Counter()
    for row in project.rows():
        tokens[row["source"]] += len(row["input_ids"])
        uses[row["source"], row["id"]] += 1
    assert tokens == pytest.approx({"big": 14_000, "small": 6000}, rel=0.01)
    summary = summarise(project.result(), project.cache())
    page = (project.result() / "report.html").read_text()
    for name, share in project.manifest()["mix"].items():
        own = [count for (origin, _), count in uses.items() if origin == name]
        assert max(own) - min(own) <= 1 and (max(own) > 1) == (name == "small")
        repeats = tokens[name] / project.manifest(name)["splits"]["train"]["tokens"]
        assert share["repeats"] == pytest.approx(repeats, abs=1e-4)
        assert f"{tokens[name]:,} tokens, used {share['repeats']:.3g} times" in summary
        assert f'>{tokens[name]:,}<td class="number">{share["repeats"]:.3g}' in page

    project.config["datasets"]["data"]["source"]["budget"] = {"samples": 100}
    assert not project.configure(split=None).build().made["parts"]
    assert Counter(row["source"] for row in project.rows()) == {"big": 70, "small": 30}


def test_a_budget_that_cannot_be_met_keeps_the_shares_or_is_refused(project):
    mixed(project, samples=100).configure(where="source = 'big' OR id < 3").build()
    assert Counter(row["source"] for row in project.rows()) == {"big": 14, "small": 6}
    assert "every share is cut to 20.0%" in project.manifest()["warnings"][0]
    with pytest.raises(BuildError, match="nothing of 'small' is left"):
        project.configure(where="source = 'big'").build()
    with pytest.raises(BuildError, match="'small' would be repeated 150 times"):
        mixed(project, samples=10_000).build()
    project.configure("big", steps=[{"select": ["id"]}]).build("big")
    with pytest.raises(BuildError, match=r"'big' has no tokens in `train`. Give it the step"):
        mixed(project, tokens=100).build()
