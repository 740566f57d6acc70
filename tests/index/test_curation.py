"""`shuffle`, `split`, `dedup` and `spread`, which change the plan and reconvert nothing."""

import json
from collections import Counter

import pytest

from support.inputs import write_parquet

TARS = {"format": "webdataset", "samples_per_shard": 100}


@pytest.fixture
def classes(project):
    """Ten inputs of one class each."""
    for label in range(10):
        write_parquet(project / f"{label}.parquet", {"class": [label] * 103, "n": range(103)})
    project.configure(source={"format": "parquet", "files": "*.parquet"}, output=TARS).build()
    return project


def rows(project, split="train"):
    return [tuple(json.loads(sample["json"]).values()) for sample in project.samples(split=split)]


def test_shuffle_mixes_evenly_by_the_seed(classes):
    before = rows(classes)
    assert classes.configure(shuffle=True).build().made["parts"] == 0
    mixed = rows(classes)
    assert sorted(mixed) == sorted(before)
    for start in range(0, 1000, 100):
        shard = Counter(label for label, _ in mixed[start : start + 100])
        assert len(shard) == 10
        assert max(shard.values()) <= 22
    assert classes.configure(seed=1).build().made["parts"] == 0
    assert rows(classes) != mixed


def test_spread_leaves_nothing_out(classes):
    outcome = classes.configure(output=TARS | {"factor": 8, "remainder": "spread"}).build()
    assert outcome.made["parts"] == 0
    sizes = [shard["samples"] for shard in classes.manifest()["splits"]["train"]["shards"]]
    assert sizes == [65] * 6 + [64] * 10


def test_split_moves_a_share_of_train(classes):
    before = rows(classes)
    assert classes.configure(split={"validation": 0.2, "test": 0.1}).build().made["parts"] == 0
    train, validation, test = (rows(classes, split) for split in ("train", "validation", "test"))
    assert sorted(train + validation + test) == sorted(before)
    assert 160 < len(validation) < 250
    assert 70 < len(test) < 140


def test_dedup_keeps_the_copy_outside_train(project):
    write_parquet(project / "train.parquet", {"a": ["x", "y", "y", "z"], "b": [1, 2, 2, 3]})
    write_parquet(project / "test.parquet", {"a": ["x", "z"], "b": [1, 4]})
    files = {"train": "train.parquet", "test": "test.parquet"}
    project.configure(source={"format": "parquet", "files": files}, output=TARS).build()
    assert project.configure(dedup="content").build().made["parts"] > 0  # rows need hashes now
    assert (rows(project), rows(project, "test")) == ([("y", 2), ("z", 3)], [("x", 1), ("z", 4)])
    assert [(row["position"], row["reason"]) for row in project.dropped()] == [
        (0, "same content: kept from test.parquet at 0"),
        (2, "same content: kept from train.parquet at 1"),
    ]
    project.configure(dedup={"column": "a"}).build()
    assert rows(project) == [("y", 2)]


def test_a_bad_copy_never_displaces_a_good_one(project):
    write_parquet(project / "1.parquet", {"id": [7, 8], "s": [None, "first"]})
    write_parquet(project / "2.parquet", {"id": [7, 8], "s": ["good", "second"]})
    project.configure(
        source={"format": "parquet", "files": "*.parquet", "key_column": "id"},
        output={"format": "webdataset", "members": {"txt": "s"}},
        max_rejected=0.5,
    ).build()
    assert {s["__key__"]: s["txt"] for s in project.samples()} == {"7": b"good", "8": b"first"}
    assert project.counts() == {"read": 4, "written": 2, "rejected": 1, "duplicate": 1}


def test_a_share_of_train_joins_a_split_whose_inputs_have_the_same_names(project):
    files = {"train": "a/*.parquet", "validation": "b/*.parquet"}
    write_parquet(project / "a/0.parquet", {"n": range(100)})
    write_parquet(project / "b/0.parquet", {"n": range(100, 200)})
    source = {"format": "parquet", "files": files}
    project.configure(source=source, output=TARS, split={"validation": 0.3}).build()
    assert project.counts() == {"read": 200, "written": 200}


def test_nulls_are_no_duplicates_and_a_file_in_two_splits_is_warned_of(project):
    write_parquet(project / "a.parquet", {"url": ["a", None, None]})
    source = {"format": "parquet", "files": {"train": "*.parquet", "test": "a.parquet"}}
    project.configure(source=source, output=TARS, dedup={"column": "url"}).build()
    assert project.counts() == {"read": 6, "written": 5, "duplicate": 1}
    assert "1 file is in more than one split" in project.manifest()["warnings"][0]


@pytest.mark.parametrize(
    ("first", "second", "duplicates"),
    [("ab", "cd", 0), ("ab", "bc", 1), ("ad", "bc", 0), ("aa", "bc", 1), ("ba", "ac", 1)],
)
def test_repeated_keys_are_found_whether_or_not_keys_ascend(project, first, second, duplicates):
    for name, keys in {"1": first, "2": second}.items():
        write_parquet(project / f"{name}.parquet", {"id": list(keys), "n": [1, 2]})
    source = {"format": "parquet", "files": "*.parquet", "key_column": "id"}
    project.configure(source=source, output=TARS).build()
    assert project.manifest()["counts"]["duplicate"] == duplicates
