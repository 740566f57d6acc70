"""`output.shard_names: content`."""

import json

import pytest
from braceexpand import braceexpand

from support.inputs import write_parquet

FORMATS = ["webdataset", "huggingface", "parquet", "megatron"]


def configure(project, kind, **output):
    files = {"train": "raw/*.parquet", "validation": "raw/1.parquet"}
    output = {"format": kind, "samples_per_shard": 2, "shard_names": "content"} | output
    project.configure(source={"format": "parquet", "files": files}, output=output)


def add(project, number, version=""):
    texts = [f"{number} {row}{version}" for row in "ab"]
    write_parquet(
        project / f"raw/{number}.parquet",
        {"text": texts, "input_ids": [[number, len(version)]] * 2},
    )


def named(project):
    splits = project.manifest()["splits"].values()
    return {s["file"].partition("/")[2]: s["sha256"] for split in splits for s in split["shards"]}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_name_means_one_thing_and_stays(project, kind):
    for number in (1, 2, 3):
        add(project, number)
    configure(project, kind, shard_names="numbered")
    project.build()
    rows = project.rows()
    configure(project, kind)
    assert not project.build().made
    assert project.rows() == rows
    before = named(project)
    assert len(before) == 4  # though `validation` has the bytes of a shard of `train`

    add(project, 0)
    add(project, 3, "changed")
    project.build()
    after = named(project)
    assert len(before.items() & after.items()) == len(before.keys() & after.keys()) == 3
    for split in project.manifest()["splits"].values():
        assert list(braceexpand(split["pattern"])) == [shard["file"] for shard in split["shards"]]


@pytest.mark.parametrize("kind", ["huggingface", "parquet"])
def test_equal_shards_each_have_a_file(project, kind):
    write_parquet(project / "raw/1.parquet", {"text": ["same"] * 6})
    configure(project, kind)
    project.build()
    assert len(project.rows()) == 6 and len(set(project.shards())) == 3


def test_a_cache_by_file_name_serves_each_split_its_own(project, tmp_path):
    import wids

    add(project, 0)
    add(project, 1)
    configure(project, "webdataset", members={"txt": "text", "pkl": "input_ids"})
    project.build()
    for split, first in {"train": "0 a", "validation": "1 a"}.items():
        index = project.result() / split / "shardindex.json"
        assert wids.ShardListDataset(str(index), cache_dir=str(tmp_path))[0][".txt"] == first
        nemo = json.loads(index.with_name("metadata.json").read_text())
        pattern = nemo["text_tar_filepaths"].replace("_OP_", "{").replace("_CL_", "}")
        assert list(braceexpand(pattern)) == [path.name for path in project.shards(split=split)]
