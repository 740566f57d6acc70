"""Files of rows, and which of them make one dataset."""

import json

import pytest

from shardwright.config.files import read_config
from support.layouts import each_layout, init, lines, samples

LOOSE = {
    "rows and their scores": (
        {
            "docs.jsonl": lines({"uid": "a", "text": "one"}, {"uid": "b", "text": "two"}),
            "scores.csv": "uid,score\nb,2\na,1\n",
        },
        {"train": ["a one 1", "b two 2"]},
        "key: uid, match: uid",
    ),
    "split files beside another": (
        {f"{name}.tsv": f"n\tt\n1\t{name}\n" for name in ("train", "dev", "validated")},
        {"train": ["1 train"], "validation": ["1 dev"]},
        "Not used: 1 file, such as raw/validated.tsv",
    ),
    "rows within a document": (
        {"a.json": json.dumps({"version": 1, "data": [{"t": "x"}, {"t": "y"}]})},
        {"train": ["x", "y"]},
        "`options.field`",
    ),
    "a list that is called lines": ({"a.jsonl": '[{"t": "x"}]'}, {"train": ["x"]}, "train 1"),
}


@each_layout({}, LOOSE)
def test_init_finds_the_dataset_that_was_meant_and_says_so(project, made, expected, said, archive):
    assert said in init(project, made, archive)
    assert samples(project, made) == expected


def test_shards_raise_no_warning(project):
    shards = {f"train-{n}-{tag}.jsonl": lines({"n": n}) for n, tag in enumerate(("a0f", "9bc"))}
    assert "check:" not in init(project, shards)


def test_tables_with_other_columns_are_other_datasets(project):
    movies, ratings = "id,title,year\n1,A,9\n2,B,9\n", "id,user,stars\n1,2,3\n2,2,4\n"
    init(project, {"movies.csv": movies, "ratings.csv": ratings})  # each only numbers its rows
    assert list(read_config(project / "config.yaml")["datasets"]) == ["movies", "ratings"]


@pytest.mark.parametrize(
    ("made", "names"),
    [
        ({f"v{n}/{s}.csv": "n,t\n1,x\n" for n in (1, 2) for s in ("train", "test")}, ["v1", "v2"]),
        ({f"{v}_{s}.csv": f"{v}\n1\n" for v in "xy" for s in ("train", "test")}, ["x", "y"]),
    ],
)
def test_each_set_of_splits_is_a_dataset(project, made, names):
    assert init(project, made).count("splits: train 1, test 1") == 2
    assert list(read_config(project / "config.yaml")["datasets"]) == names


def test_files_that_no_glob_tells_from_others_are_listed(project):
    init(project, {"a.csv": "n,t\n1,x\n", "b.csv": "n,t\n2,y\n", "c.csv": "k,v\n3,z\n"})
    datasets = read_config(project / "config.yaml")["datasets"].values()
    assert [own["source"]["files"] for own in datasets] == [
        ["raw/a.csv", "raw/b.csv"],
        "raw/c*.csv",
    ]
