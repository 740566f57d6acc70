"""Member encodings, keys, bounds and remainders of the `webdataset` output."""

import datetime
import decimal
import json
import pickle
import pickletools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardwright.util.errors import BuildError
from support import REAL_DATA, needs_real_data
from support.inputs import image, write, write_parquet

SOURCE = {"format": "parquet", "files": "*.parquet"}
TENSOR = {"tensors": {"t": {"dtype": "float32", "shape": [2, 2]}}}


def build(project, columns, source=None, steps=(), **output):
    write_parquet(project / "a.parquet", columns)
    project.configure(
        source=SOURCE | (source or {}),
        steps=list(steps),
        output={"format": "webdataset", **output},
        max_rejected=1,
    ).build()
    return project.samples()


def decoded(project):
    import webdataset

    return list(
        webdataset.WebDataset(list(map(str, project.shards())), shardshuffle=False).decode()
    )


def test_every_encoding_decodes_in_webdataset(project):
    columns = {
        "t": [[1.0, 2.0, 3.0, 4.0]],
        "ids": [[[1, 2, 3], [4, 5, 6]]],
        "n": [7],
        "s": ["größe\n"],
        "raw": [b"\x00\xff"],
        "when": [datetime.datetime(2020, 1, 2, 3, 4, 5)],
        "price": [decimal.Decimal("1.10")],
    }
    members = {
        "txt": "s",
        "cls": "n",
        "bin": "raw",
        "npy": "t",
        "ids.npy": "ids",
        "npz": ["t", "n"],
        "json": ["s", "t", "when", "price"],
        "one.json": "s",
        "pickle": ["t", "raw", "s"],
        "pkl": "ids",
    }
    build(project, columns, steps=[TENSOR], members=members)
    (sample,) = decoded(project)
    tensor = np.float32([[1, 2], [3, 4]])
    for array in sample["npy"], sample["npz"]["t"], sample["pickle"].pop("t"):
        np.testing.assert_array_equal(array, tensor, strict=True)
    assert sample["ids.npy"].tolist() == sample["pkl"] == columns["ids"][0]
    assert sample["txt"] == sample["one.json"] == "größe\n"
    assert sample["cls"] == sample["npz"]["n"] == 7
    assert sample["bin"] == b"\x00\xff"
    assert sample["pickle"] == {"raw": b"\x00\xff", "s": "größe\n"}
    assert sample["json"] == {
        "s": "größe\n",
        "t": tensor.tolist(),
        "when": "2020-01-02 03:04:05.000000",
        "price": "1.10",
    }
    metadata = json.loads((project.result() / "train/metadata.json").read_text())
    assert metadata["text_tar_filepaths"] == "data-_OP_000000..000000_CL_.tar"


def test_pickles_name_only_what_every_numpy_has(project):
    (sample,) = build(project, {"t": [[1.0] * 4]}, steps=[TENSOR], members={"pickle": ["t"]})
    opcodes = [(op.name, argument) for op, argument, _ in pickletools.genops(sample["pickle"])]
    assert opcodes[0] == ("PROTO", 4)
    assert [name for op, name in opcodes if "GLOBAL" in op] == [
        "numpy ndarray",
        "builtins bytearray",
    ]
    assert pickle.loads(sample["pickle"])["t"].flags.writeable


def test_default_members_are_those_that_trainers_look_for(project):
    columns = {"photo": [image(0)], "caption": ["a"], "label": [3], "t": [[0.0] * 4], "url": ["u"]}
    (sample,) = build(project, columns, steps=[TENSOR, {"cast": {"photo": "image"}}])
    assert sample.keys() == {"__key__", "jpg", "txt", "cls", "t.npy", "json"}
    assert (sample["jpg"], sample["json"]) == (image(0), b'{"url":"u"}')


def test_a_sample_that_a_member_cannot_hold_is_rejected(project):
    columns = {
        "i": [image(0), image(1)[:-40], image(2), image(3), image(4), image(5, "PNG")],
        "s": ["a", "b", None, "d", "e", "f"],
        "n": ["1", "2", "3", "four", "5", "6"],
        "m": [[[1]], [[1]], [[1]], [[1]], [[1], [2, 3]], [[1]]],
    }
    build(project, columns, members={"jpg": "i", "txt": "s", "cls": "n", "npy": "m"})
    assert [row["reason"].split(":")[0] for row in project.dropped()] == [
        "bad image",
        "null in column 's'",
        "'n' is not an integer (`map_values` can number classes)",
        "'m' is not an array",
    ]
    (warning,) = project.manifest()["warnings"]
    assert "1 image stored as 'jpg' is really png" in warning


def test_awkward_keys_come_back_distinct_and_whole(project):
    keys = ["a.b", "a_b", "a%2Eb", "a b", "é", "__x__", "/", "x" * 200, "x" * 201, "", None, "a.b"]
    columns = {"k": keys, "s": list(map(str, range(len(keys))))}
    build(project, columns, source={"key_column": "k"}, members={"txt": "s"})
    assert [sample["txt"] for sample in decoded(project)] == columns["s"][:9]
    assert [(row["outcome"], row["reason"]) for row in project.dropped()] == [
        ("rejected", "empty key"),
        ("rejected", "null in column 'k'"),
        ("duplicate", "repeated key: kept from a.parquet at 0"),
    ]


def test_a_sample_past_the_byte_bound_gets_a_shard_to_itself(project):
    texts = ["a", "b", "x" * 9000, "c", "d", "e", "f"]
    build(project, {"s": texts}, members={"txt": "s"}, bytes_per_shard=4096)
    shards = project.manifest()["splits"]["train"]["shards"]
    assert [(s["samples"], s["bytes"]) for s in shards] == [
        (2, 3072),
        (1, 10752),
        (3, 4096),
        (1, 2048),
    ]


def test_unequal_pickle_shards_have_a_true_total_and_a_warning(project):
    build(project, {"n": range(7)}, members={"pkl": "*"}, samples_per_shard=3)
    folder = project.result() / "train"
    wdinfo = pickle.loads((folder / "wdinfo.pkl").read_bytes())
    assert (wdinfo["total_key_count"], wdinfo["chunk_size"], len(wdinfo["tar_files"])) == (7, 3, 3)
    assert json.loads((folder / "metadata.json").read_text())["num_batches"] == 7
    assert "NeMo wants equal shards" in project.manifest()["warnings"][0]


def test_only_train_is_held_back(project):
    write_parquet(project / "b.parquet", {"n": range(3)})
    files = {"train": "a.parquet", "test": "b.parquet"}
    build(project, {"n": range(11)}, source={"files": files}, samples_per_shard=2, factor=4)
    assert project.counts() == {"read": 14, "written": 11, "held_back": 3}
    assert [len(project.shards(split=split)) for split in files] == [4, 2]


def test_too_few_samples_names_the_setting_that_would_work(project):
    with pytest.raises(BuildError, match=r"11 samples.*takes 20.*`output.samples_per_shard: 2`"):
        build(project, {"n": range(11)}, samples_per_shard=5, factor=4)
    assert not project.result().exists()


def test_too_many_rejects_publish_nothing_and_are_explained(project):
    write_parquet(project / "a.parquet", {"s": ["a", None, None, "d"]})
    project.configure(source=SOURCE, output={"format": "webdataset", "members": {"txt": "s"}})
    with pytest.raises(BuildError, match=r"(?s)2 of 4.*max_rejected: 0.5.*a.parquet at 1: null"):
        project.build()
    assert not project.result().exists()
    assert project.configure(max_rejected=0.5).build().made["parts"] == 0


@pytest.mark.parametrize("damage", ["no parquet", "cut short", "bad page"])
def test_an_unreadable_input_fails_or_is_skipped(project, damage):
    good = write_parquet(project / "a.parquet", {"s": ["a" * 99]}, write_page_checksum=True)
    data = good.read_bytes()
    broken = {
        "no parquet": b"<html>",
        "cut short": data[:-9],
        "bad page": data[:28] + b"\x07" + data[29:],
    }
    write(project / "b.parquet", broken[damage])
    project.configure(source=SOURCE, output={"format": "webdataset"})
    with pytest.raises(BuildError, match=r"Cannot read b.parquet: .*`on_bad_file: skip`"):
        project.build()
    project.configure(on_bad_file="skip").build()
    assert project.counts() == {"read": 1, "written": 1}
    assert ["skipped" in item for item in project.manifest()["inputs"]] == [False, True]
    with pytest.raises(BuildError, match=r"Cannot read b\.parquet"):
        project.configure(on_bad_file="fail").build()


def test_empty_inputs_leave_no_empty_shard_and_no_gap(project):
    write_parquet(project / "0.parquet", {"s": pa.array([], pa.string())})
    write_parquet(project / "1.parquet", {"s": pa.array([None], pa.string())})
    build(project, {"s": ["a", "b", "c"]}, members={"txt": "s"}, samples_per_shard=2)
    assert [shard.name for shard in project.shards()] == ["data-000000.tar", "data-000001.tar"]


@needs_real_data
def test_the_taxi_trips_round_trip(project):
    path = REAL_DATA / "parquet/taxi.parquet"
    output = {"format": "webdataset", "samples_per_shard": 3000}
    project.configure(source=SOURCE | {"files": str(path)}, output=output).build()
    assert [sample["json"] for sample in decoded(project)] == pq.read_table(path).to_pylist()
