"""Properties of the planner, on inputs of any size."""

import math
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright.config.dataset import Dataset
from shardwright.core.bounds import Bounds
from shardwright.core.recipes import Locator, expand
from shardwright.core.samples.hashing import hash_bytes
from shardwright.index.layout import NONE, cut
from shardwright.index.planner import InputShape, PlanInput, make_plan


def plan(inputs, output, **options):
    """`inputs` maps a name to its samples, each (key, length, content)."""
    source = {"format": "parquet", "files": "*"}
    dataset = Dataset(source=source, output={"format": "webdataset", **output}, **options)
    bounds = Bounds(*dataset.output.limits())
    shapes = []
    for name, samples in inputs.items():
        lengths = np.array([length for _, length, _ in samples], np.int64)
        own = cut(np.arange(len(samples)), lengths, bounds)
        chunks = [(len(shard), True) for shard in own.shards]
        shapes.append(
            InputShape(name, "train", chunks + [(len(own.rest), False)] * len(own.rest[:1]))
        )
    samples = [sample for own in inputs.values() for sample in own]
    keys, contents = (hash_bytes(str(s[at]).encode() for s in samples) for at in (0, 2))
    lengths = np.array([length for _, length, _ in samples], np.int64)
    stored = PlanInput(shapes, None, lengths, keys, contents if dataset.dedup else None, NONE)
    return make_plan(stored, dataset, bounds), stored, samples


def distinct(sizes):
    return {name: [((name, n), 1, (name, n)) for n in range(size)] for name, size in sizes.items()}


samples = st.lists(st.tuples(st.integers(0, 150), st.integers(1, 40), st.integers(0, 150)))
inputs = st.dictionaries(st.text(max_size=3), samples, min_size=1, max_size=12)
outputs = st.one_of(
    st.fixed_dictionaries({"samples_per_shard": st.integers(1, 9)}),
    st.fixed_dictionaries({"bytes_per_shard": st.integers(1, 120)}),
    st.fixed_dictionaries(
        {"samples_per_shard": st.integers(1, 9), "bytes_per_shard": st.integers(1, 120)}
    ),
    st.fixed_dictionaries(
        {
            "samples_per_shard": st.integers(1, 9),
            "factor": st.integers(1, 4),
            "remainder": st.just("spread"),
        }
    ),
)
options = st.fixed_dictionaries(
    {
        "shuffle": st.booleans(),
        "dedup": st.sampled_from([None, "content"]),
        "split": st.sampled_from([None, {"validation": 0.3}]),
    }
)


@settings(max_examples=300)
@given(inputs, outputs, options)
def test_no_sample_is_lost_or_repeated_and_every_bound_holds(inputs, output, options):
    made, stored, samples = plan(inputs, output, **options)
    shards = [s for layout in made.splits.values() for s in layout.shards]
    kept = [n for s in shards + [layout.rest for layout in made.splits.values()] for n in s]
    dropped = [n for found in made.matched for n in found.matches.samples]
    assert sorted(kept + dropped) == list(range(len(samples)))

    first_with_key = {key: n for n, (key, _, _) in reversed(list(enumerate(samples)))}
    assert set(kept) <= set(first_with_key.values())
    contents = [samples[n][2] for n in first_with_key.values()]
    assert len(kept) == len(set(contents) if options["dedup"] else contents)

    locator = Locator([n for item in stored.inputs for n, _ in item.chunks], stored.lengths)
    for shard in shards:
        assert 1 <= len(shard) <= output.get("samples_per_shard", math.inf)
        size = stored.lengths[shard].sum()
        assert len(shard) == 1 or size <= output.get("bytes_per_shard", math.inf)
        recipe = locator.recipe(shard)
        chunks, rows = expand(recipe)
        assert (locator.starts[chunks] + rows).tolist() == shard.tolist()
        assert recipe["length"].sum() == size

    train = made.splits["train"]
    if set(output) == {"samples_per_shard"}:
        assert {len(shard) for shard in shards} <= {output["samples_per_shard"]}
        assert len(train.rest) < output["samples_per_shard"]
    if "factor" in output and train.shards:
        sizes = [len(shard) for shard in train.shards]
        assert max(sizes) - min(sizes) <= 1
        assert len(sizes) % output["factor"] == len(train.rest) == 0


def test_one_more_input_changes_one_path_of_the_tree():
    sizes = {f"{number}.zip": 30 + number % 17 for number in range(1024)}

    def shards(sizes):
        made, _, samples = plan(distinct(sizes), {"samples_per_shard": 100})
        return {tuple(samples[n][0] for n in shard) for shard in made.splits["train"].shards}

    before = shards(sizes)
    for extra in ("!first.zip", "500a.zip", "last.zip"):
        after = shards(dict(sorted({**sizes, extra: 41}.items())))
        assert 0 < len(after - before) <= math.log2(len(sizes))


def test_a_key_keeps_its_side_as_data_grows():
    def validation(sizes):
        made, _, samples = plan(distinct(sizes), {"samples_per_shard": 1}, split={"val": 0.1})
        return {samples[shard[0]][0] for shard in made.splits["val"].shards}

    small, large = validation({"b": 3000}), validation({"a": 2000, "b": 3000})
    assert small == {key for key in large if key[0] == "b"}
    assert 240 < len(small) < 360


def gathered(sizes, **output):
    made, _, samples = plan(distinct(sizes), {"format": "huggingface", **output})
    return [tuple(samples[n][0] for n in shard) for shard in made.splits["train"].shards]


@given(st.dictionaries(st.text(max_size=3), st.integers(0, 30), min_size=1), st.integers(1, 40))
def test_gathering_keeps_the_order_and_leaves_no_neighbours_that_would_fit_together(sizes, most):
    shards = gathered(sizes, samples_per_shard=most)
    assert [key for shard in shards for key in shard] == [
        (name, n) for name, size in sizes.items() for n in range(size)
    ]
    assert all(0 < len(shard) <= most for shard in shards)
    assert all(len(one) + len(two) > most for one, two in pairwise(shards))


def test_one_more_input_changes_a_few_gathered_shards():
    sizes = {f"{number:04d}": 1 + number % 7 for number in range(2000)}
    before = set(gathered(sizes, samples_per_shard=200))
    assert sum(sizes.values()) / len(before) > 0.6 * 200
    for extra in ("!", *(f"{number:04d}a" for number in range(0, 2000, 200)), "z"):
        after = set(gathered(dict(sorted({**sizes, extra: 5}.items())), samples_per_shard=200))
        assert 0 < len(after - before) <= 3
