"""Datasets that feed datasets keep every promise."""

import random

import pytest

from support.chain import LAST, Chain
from support.events import EVENTS


@pytest.mark.slow
def test_one_command_builds_the_chain_after_a_kill_in_each_dataset(project):
    chain = Chain(project)
    for dataset in ("table", LAST):
        project.kill("convert", f"/work/{dataset}/parts/", LAST)
        assert list(project.folder.glob(f"work/{dataset}/build-*/**/entry.json"))  # a part's draft
        assert not project.result(dataset).exists()
    assert project.snakemake(LAST).jobs["write_indexes"] == 1
    chain.assert_as_clean()
    assert not project.snakemake().jobs


def test_a_new_input_converts_only_the_shards_whose_content_is_new(project):
    chain = Chain(project, numbers=range(10, 50))
    project.build("table")
    before = {shard["sha256"] for shard in project.manifest()["splits"]["train"]["shards"]}
    chain.write(1)
    project.build()
    shards = [shard["sha256"] for shard in project.manifest()["splits"]["train"]["shards"]]
    assert shards[0] not in before  # so all others have another number
    assert project.build("table").made["parts"] == len(set(shards) - before) < len(shards) / 5


def test_a_touched_input_runs_nothing_downstream(project):
    chain = Chain(project)
    project.build(LAST)
    chain.backdate(20)
    assert project.build(LAST).jobs["write_indexes"] == 1


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_random_histories_end_as_a_clean_build(project, seed):
    chance, chain = random.Random(seed), Chain(project)
    project.build(LAST)
    for _ in range(8):
        for event in chance.choices(EVENTS, k=2):
            event(chain, chance)
        project.build(LAST)
        chain.assert_as_clean()
