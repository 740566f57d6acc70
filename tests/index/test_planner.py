"""Properties of the planner, on inputs of any size."""

import math
import statistics
from itertools import chain, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from support.planning import plan


def distinct(sizes):
    return {name: [{"__key__": f"{name} {n}"} for n in range(size)] for name, size in sizes.items()}


def keys_by_shard(made, split="train"):
    return [tuple(made.samples[n]["__key__"] for n in s.samples) for s in made.shards[split]]


small = st.integers(0, 150).map(str)
samples = st.lists(
    st.fixed_dictionaries(
        {"__key__": small, "length": st.integers(1, 40), "text": small, "n": st.integers(-1, 2)}
    )
)
inputs = st.dictionaries(st.text(max_size=3), samples, min_size=1, max_size=12).filter(
    lambda inputs: any(inputs.values())
)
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
        "shuffle": st.sampled_from([False, True, {"window": 2}]),
        "dedup": st.sampled_from([None, "content"]),
        "split": st.sampled_from([None, {"validation": 0.3}]),
    }
)


@settings(max_examples=80)
@given(inputs, outputs, options, st.sampled_from([None, "n"]))
def test_no_sample_is_lost_or_repeated_and_every_bound_holds(inputs, output, options, group_by):
    made = plan(inputs, output | {"group_by": group_by}, **options)
    samples, shards = made.samples, [shard for own in made.shards.values() for shard in own]
    kept = [n for shard in shards for n in shard.samples]
    assert sorted([*kept, *made.drops]) == list(range(len(samples)))

    first_with_key = {s["__key__"]: n for n, s in reversed(list(enumerate(samples)))}
    assert set(kept) <= set(first_with_key.values())
    contents = [samples[n]["text"] for n in first_with_key.values()]
    assert len(kept) == len(set(contents) if options["dedup"] else contents)

    for shard in shards:
        size = sum(samples[n]["length"] for n in shard.samples)
        assert shard.recipe["length"].sum() == size
        assert {samples[n].get(group_by) for n in shard.samples} == {shard.group}
        if shard.full or "factor" not in output:
            assert 1 <= len(shard.samples) <= output.get("samples_per_shard", math.inf)
            assert len(shard.samples) == 1 or size <= output.get("bytes_per_shard", math.inf)

    groups = [shard.group for shard in made.shards["train"]]
    assert not group_by or groups == sorted(groups)
    for group in set(groups):
        own = [shard for shard in made.shards["train"] if shard.group == group]
        sizes = [len(shard.samples) for shard in own if shard.full]
        assert all(shard.full for shard in own[:-1])
        if set(output) == {"samples_per_shard"}:
            assert set(sizes) <= {output["samples_per_shard"]}
            assert own[-1].full or len(own[-1].samples) < output["samples_per_shard"]
        if "factor" in output and sizes:
            assert max(sizes) - min(sizes) <= 1
            assert len(sizes) % output["factor"] == 0
            assert own[-1].full


def test_one_more_input_changes_one_path_of_the_tree():
    sizes = {f"{number}.zip": 30 + number % 17 for number in range(1024)}

    def shards(sizes):
        return set(keys_by_shard(plan(distinct(sizes), {"samples_per_shard": 100})))

    before = shards(sizes)
    for extra in ("!first.zip", "500a.zip", "last.zip"):
        after = shards(dict(sorted({**sizes, extra: 41}.items())))
        assert 0 < len(after - before) <= math.log2(len(sizes)) + 1


def test_a_window_mixes_its_inputs_and_one_more_input_changes_few_shards():
    sizes = {f"{number}.zip": 40 + number % 17 for number in range(400)}

    def shards(sizes, shuffle, seed=0):
        output = {"samples_per_shard": 100}
        return keys_by_shard(plan(distinct(sizes), output, shuffle=shuffle, seed=seed))

    before = shards(sizes, {"window": 16})
    inputs = [{key.split()[0] for key in shard} for shard in before]
    assert 10 <= statistics.median(map(len, inputs)) <= 22
    assert sum(bool(one & two) for one, two in pairwise(inputs)) < len(inputs) / 4
    assert not set(before) & set(shards(sizes, {"window": 16}, seed=1))
    for extra in ("!first.zip", "200a.zip", "last.zip"):
        after = shards(dict(sorted({**sizes, extra: 41}.items())), {"window": 16})
        assert 0 < len(set(after) - set(before)) < len(after) / 5
    assert len(set(shards(sizes, True)) & set(shards(sizes | {"more": 400}, True))) < 3


def test_a_key_keeps_its_side_as_data_grows():
    def validation(sizes):
        return set(chain(*keys_by_shard(plan(distinct(sizes), split={"val": 0.1}), "val")))

    small, large = validation({"b": 3000}), validation({"a": 2000, "b": 3000})
    assert small == {key for key in large if key[0] == "b"}
    assert 240 < len(small) < 360


def gathered(sizes, **output):
    return keys_by_shard(plan(distinct(sizes), {"format": "huggingface", **output}))


@given(st.dictionaries(st.text(max_size=3), st.integers(0, 30), min_size=1), st.integers(1, 40))
def test_gathering_keeps_the_order_and_leaves_no_neighbours_that_would_fit_together(sizes, most):
    shards = gathered(sizes, samples_per_shard=most)
    assert list(chain(*shards)) == [
        f"{name} {n}" for name, size in sizes.items() for n in range(size)
    ]
    assert all(0 < len(shard) <= most for shard in shards)
    assert all(len(one) + len(two) > most for one, two in pairwise(shards))


def test_one_more_input_changes_a_few_gathered_shards():
    sizes = {f"{number:04d}": 1 + number % 7 for number in range(1000)}
    before = set(gathered(sizes, samples_per_shard=100))
    assert sum(sizes.values()) / len(before) > 0.6 * 100
    for extra in ("!", *(f"{number:04d}a" for number in range(0, 1000, 250)), "z"):
        after = set(gathered(dict(sorted({**sizes, extra: 5}.items())), samples_per_shard=100))
        assert 0 < len(after - before) <= 3
