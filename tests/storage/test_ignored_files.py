"""What readers write in a result is no damage, and causes no build."""

import pytest

from kinds import all_kinds
from shardwright.core.verify import verify
from shardwright.storage.versions.location import open_location
from support.inputs import write
from support.scenario import Scenario

BY_HAND = "__module__: mine\n__class__: Samples\n"


def problems(project):
    return verify(open_location(str(project.result())), deep=False, threads=1)


def replace(path, content):
    path.unlink()
    write(path, content)


@pytest.fixture
def scenario(project):
    scenario = Scenario(project, all_kinds()["csv_webdataset"], numbers=[1, 2])
    project.build()
    return scenario


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("csv_webdataset", ".nv-meta/index.sqlite"),
        ("csv_webdataset", "train/data-000000.tar.lock"),
        ("jsonl_huggingface", "train/cache-0123456789abcdef.arrow"),
        ("jsonl_megatron", "train/data-000000/cache/GPTDataset_indices/1f-description.txt"),
        ("zip_parquet", "train/index.json"),
    ],
)
def test_a_readers_file_comes_and_goes_unnoticed(project, kind, name):
    Scenario(project, all_kinds()[kind], numbers=[1])
    project.build()
    ignored = write(project.result() / name, "theirs")
    assert not project.build().jobs and not problems(project)
    ignored.unlink()
    assert not project.build().jobs


def test_indexes_that_a_reader_wrote_again_stay_until_the_next_dataset(scenario):
    project = scenario.project
    index = project.shards()[0].with_suffix(".tar.idx")
    replace(index, index.read_bytes())
    replace(project.result() / ".nv-meta/dataset.yaml", BY_HAND)
    assert not project.build().jobs and not problems(project)
    scenario.write(3)
    project.build()
    (saved,) = (project / "results").glob("data~yours-*/*/*")
    assert saved.read_text() == BY_HAND


def test_a_lost_or_wrong_index_is_made_again(scenario):
    project, before = scenario.project, scenario.content()
    index = project.shards()[0].with_suffix(".tar.idx")
    meta = project.result() / ".nv-meta"
    for damage in (
        lambda: replace(meta / "dataset.yaml", ""),
        lambda: replace(meta / ".info.json", (meta / ".info.json").read_text()[:-5]),
        lambda: replace(meta / "split.yaml", (meta / "split.yaml").read_text()[:-5]),
        lambda: replace(index, bytes(16)),
        (project.result() / ".nv-meta/split.yaml").unlink,
    ):
        damage()
        assert len(problems(project)) == 1
        project.build()
        assert scenario.content() == before
