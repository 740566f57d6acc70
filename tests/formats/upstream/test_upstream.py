"""The sources `dataset` and `mix`."""

import os
from collections import Counter

import numpy as np
import pytest

from kinds import all_kinds
from shardwright.config.load import load_config
from shardwright.util.errors import BuildError
from support.archives import write_folder
from support.inputs import image, write_parquet
from support.scenario import Scenario
from support.tables import read_table

LANCE, TARS = {"format": "lance"}, {"format": "webdataset", "samples_per_shard": 4}
OUTPUTS = {"webdataset": TARS, "huggingface": {"format": "huggingface"}, "lance": LANCE}
OUTPUTS["parquet"] = {"format": "parquet"}


def rows_dataset(project, name, output=LANCE, **columns):
    write_parquet(project / f"raw/{name}.parquet", columns)
    source = {"format": "parquet", "files": f"raw/{name}.parquet"}
    return project.configure(name, source=source, output=output)


@pytest.mark.parametrize("output", OUTPUTS)
def test_splits_keys_types_and_classes_carry_over(project, output):
    long = "a very long name " * 8
    photos = {
        f"{kind}/{long * (n == 3)}{n}.jpg": image((kind, n)) for kind in "ab" for n in range(9)
    }
    write_folder(project / "raw", photos)
    step = (
        "import numpy\ndef add(s):\n    return s | {'grid': numpy.full((2, 3), s['label'], 'f2')}"
    )
    (project / "add.py").write_text(step)
    common = {
        "source": {"format": "folder", "files": "raw"},
        "steps": [{"python": {"function": "add.py:add"}}],
        "split": {"test": 0.3},
    }
    project.configure("direct", **common, output=LANCE).build("direct")
    project.configure("first", **common, shuffle=True, output=OUTPUTS[output])
    project.configure(source={"dataset": "first"}, output=LANCE).build()
    for split in ("train", "test"):
        direct, chained = (
            read_table(project, n, split).sort_by("__key__") for n in ("direct", "data")
        )
        assert len(direct) and chained.equals(direct, check_metadata=True)
    assert project.manifest()["classes"] == {"label": ["a", "b"]}


def test_vectors_carry_over_and_a_moved_input_is_not_embedded_again(project):
    scenario = Scenario(project, all_kinds()["zip_lance"], numbers=(1, 2))
    members = {"jpg": "image", "npy": "vector", "json": ["similarity"]}
    project.configure("tars", source={"dataset": "data"}, output=TARS | {"members": members})
    project.build("tars")
    pool = read_table(project).to_pylist()
    for row, sample in zip(pool, project.samples("tars"), strict=True):
        assert (sample["__key__"], sample["jpg"]) == (row["__key__"], row["image"])
        assert np.frombuffer(sample["npy"][128:], "f4").tolist() == row["vector"]

    scenario.backdate(1)
    touched = project.build("tars")
    assert (touched.made["parts"], touched.made["vectors"], touched.jobs["embed"]) == (1, 0, 0)
    scenario.inputs[2].rename(project / "raw/9.zip")
    assert project.build("tars").jobs["embed"] == 0


def test_a_pickle_stays_bytes(project):
    Scenario(project, all_kinds()["parquet_webdataset"])
    project.configure("again", source={"dataset": "data"}, output=TARS).build("again")
    assert project.manifest("again")["columns"] == {"pickle": "binary"}
    assert project.samples("again") == project.samples()


def test_rot_upstream_is_not_passed_on(project):
    rows_dataset(project, "first", TARS, text=["hello"]).build("first")
    (shard,) = project.shards("first")
    status = shard.stat()
    shard.chmod(0o644)
    shard.write_bytes(shard.read_bytes().replace(b"hello", b"jello"))
    os.utime(shard, ns=(status.st_atime_ns, status.st_mtime_ns))
    project.configure(source={"dataset": "first"}, output=LANCE)
    with pytest.raises(BuildError, match=r"first-000000\.tar is damaged"):
        project.build()
    project.build()
    assert [row["text"] for row in project.rows()] == ["hello"]


def test_a_mix_repeats_and_thins_train_and_keeps_copies_in_one_split(project):
    rows_dataset(project, "few", n=range(40), note=["x"] * 40)
    rows_dataset(project, "some", n=range(200)).configure("some", split={"test": 0.2})
    rows_dataset(project, "many", OUTPUTS["huggingface"], n=range(400))
    weights = {"few": 3, "some": 1.5, "many": 0.25}
    project.configure(source={"mix": weights}, split={"validation": 0.2}, output=LANCE).build()
    train, validation, test = (project.rows(split=s) for s in ("train", "validation", "test"))
    assert len({row["__key__"] for row in train + validation + test}) == project.counts()["written"]
    samples = [Counter((row["source"], row["n"]) for row in rows) for rows in (train, validation)]
    assert not samples[0].keys() & samples[1].keys()
    uses = {
        name: Counter(n for (origin, _), n in sum(samples, Counter()).items() if origin == name)
        for name in weights
    }
    some = project.manifest("some")["splits"]["train"]["samples"]
    assert uses["few"] == {3: 40}
    assert uses["some"][1] + uses["some"][2] == some and 0.4 < uses["some"][2] / some < 0.6
    assert uses["many"].keys() == {1} and 80 < uses["many"][1] < 120
    assert project.counts()["filtered"] == 400 - uses["many"][1]
    assert len(test) == 200 - some
    assert {(row["source"], row["note"]) for row in train} == {
        ("few", "x"),
        ("some", None),
        ("many", None),
    }

    weights["few"] = 4
    assert project.build().made["parts"] == 1


def test_a_conflict_in_a_mix_names_both_datasets(project):
    rows_dataset(project, "words", label=["cat"])
    rows_dataset(project, "numbers", label=[1])
    project.configure(source={"mix": {"words": 1, "numbers": 1}}, output=LANCE)
    with pytest.raises(
        BuildError, match="string in the dataset 'words' but int64 in the dataset 'numbers'"
    ):
        project.build()


@pytest.mark.parametrize("shape", [[3, 2], [2, 4], [-1, 3], None])
def test_tensors_in_a_mix_have_one_shape(project, shape):
    for name, own in (("a", [2, 3]), ("b", shape)):
        rows_dataset(project, name, x=[list(range(8 if own == [2, 4] else 6))])
        steps = [{"tensors": {"x": {"dtype": "int32", "shape": own}}}] if own else []
        project.configure(name, steps=steps)
    project.configure(source={"mix": {"a": 1, "b": 1}}, output=LANCE)
    with pytest.raises(BuildError, match=r"int32\[2, 3\] in the dataset 'a' but .* dataset 'b'"):
        project.build()


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"a": {"dataset": "a"}}, "a reads a"),
        ({"a": {"dataset": "b"}, "b": {"mix": {"a": 2}}}, "a reads b reads a|b reads a reads b"),
        ({"pool": {"format": "csv", "files": "x"}, "a": {"dataset": "pol"}}, "Did you mean 'pool'"),
        ({"a": {"mix": {"b": 0}}}, "datasets.a.source.mix.b: should be greater than 0"),
        ({"a": {"dataset": "b", "files": "x"}}, "datasets.a.source.files: does nothing"),
    ],
)
def test_a_cycle_or_an_unknown_name_is_a_config_error(sources, message):
    datasets = {name: {"source": source, "output": LANCE} for name, source in sources.items()}
    with pytest.raises(BuildError, match=message):
        load_config({"datasets": datasets})


def test_a_second_split_of_the_same_keys_takes_its_whole_share(project):
    rows_dataset(project, "first", n=range(1000)).configure("first", split={"test": 0.2})
    project.configure("between", source={"dataset": "first"}, output=LANCE)
    project.configure(source={"dataset": "between"}, split={"validation": 0.25}, output=LANCE)
    project.build()
    splits = project.manifest()["splits"]
    assert all(160 < splits[name]["samples"] < 240 for name in ("test", "validation"))


def test_copies_of_copies_keep_keys_of_their_own(project):
    rows_dataset(project, "first", n=range(5))
    project.configure("twice", source={"mix": {"first": 2}}, steps=[{"select": "n"}], output=LANCE)
    project.configure(source={"mix": {"twice": 2}}, output=LANCE).build()
    assert project.counts() == {"read": 20, "written": 20}
