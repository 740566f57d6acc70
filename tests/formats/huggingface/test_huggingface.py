"""The `huggingface` output, read back by `datasets`."""

import datetime
import decimal
import json
import random

import datasets
import numpy as np
import pyarrow as pa
import pytest

from shardwright.core import gather
from shardwright.formats.huggingface import stream
from shardwright.formats.huggingface.write import HuggingfaceOutput
from shardwright.index import layout
from shardwright.util.errors import BuildError
from support.inputs import image, write_parquet, write_zip


def configure(project, output=(), **dataset):
    source = {"format": "parquet", "files": "raw/*.parquet"}
    project.configure(
        **{"source": source, "output": {"format": "huggingface", **dict(output)}} | dataset
    )


def load(project):
    return datasets.load_from_disk(str(project.result()))


def mixed_rows(start, count):
    chance = random.Random(start)
    return {
        "id": list(range(start, start + count)),
        "text": [chance.choice([None, "é" * chance.randrange(200)]) for _ in range(count)],
        "flag": [chance.choice([None, True, False]) for _ in range(count)],
        "items": [[{"a": "x" * n, "b": [n] * n}] * (n % 3) for n in np.arange(count) % 7],
        "grid": [np.full(6, n, np.int16).tobytes() for n in range(start, start + count)],
    }


GRID = [{"tensors": {"grid": {"dtype": "int16", "shape": [2, 3]}}}]


def test_rows_keep_their_order_and_large_parts_are_linked(project, monkeypatch):
    monkeypatch.setattr(layout, "LARGE_BYTES", 10)
    for number in (1, 2, 10):
        write_parquet(project / f"raw/{number}.parquet", {"id": [number * 10, number * 10 + 1]})
    configure(project)
    assert "shards" not in project.build().made
    assert load(project)["train"].to_dict() == {"id": [10, 11, 20, 21, 100, 101]}
    assert [path.stat().st_nlink for path in project.shards()] == [2, 2, 2]
    assert HuggingfaceOutput.count_with_reader(project.result(), project.manifest(), "train") == 6


def test_images_decode_and_a_chosen_key_is_stored(project):
    write_zip(project / "raw/a.zip", {"x/cat.jpg": image(1), "x/dog.png": image(2, "PNG")})
    configure(project, source={"format": "zip", "files": "raw/*.zip", "key": "stem"})
    project.build()
    train = load(project)["train"]
    assert train.features["image"] == datasets.Image()
    assert [(row["__key__"], row["image"].format) for row in train] == [
        ("cat", "JPEG"),
        ("dog", "PNG"),
    ]
    assert project.rows()[0]["image"]["bytes"] == image(1)


@pytest.mark.parametrize("shape", [[], [6], [2, 3], [3, 1, 2], [1, 1, 1, 1, 2, 3]])
def test_tensors_keep_their_shape(project, shape):
    arrays = np.arange(2 * np.prod(shape), dtype=np.float32).reshape(2, *shape)
    write_parquet(project / "raw/a.parquet", {"x": [array.tobytes() for array in arrays]})
    configure(project, steps=[{"tensors": {"x": {"dtype": "float32", "shape": shape}}}])
    project.build()
    train = load(project)["train"]
    assert train[:]["x"] == arrays.tolist()
    if len(shape) == 2:
        assert train.features["x"] == datasets.Array2D((2, 3), "float32")


def test_every_usual_type_loads(project):
    values = {
        "when": datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
        "day": datetime.date(2020, 1, 2),
        "span": datetime.timedelta(3),
        "price": decimal.Decimal("1.50"),
        "nothing": None,
        "raw": b"\xff",
        "nested": {"a": [[1], []], "b": None},
    }
    table = {name: [value, None] for name, value in values.items()}
    table["map"] = pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8()))
    table["pair"] = pa.array([[{"a": 1}] * 2] * 2, pa.list_(pa.struct({"a": pa.int8()}), 2))
    write_parquet(project / "raw/a.parquet", table)
    configure(project)
    project.build()
    rest = {"map": [{"key": "k", "value": 1}], "pair": [{"a": 1}] * 2}
    assert load(project)["train"][0] == values | rest


def test_an_empty_split_loads_with_its_features(project):
    write_parquet(project / "raw/a.parquet", {"id": [1]})
    write_parquet(project / "none/a.parquet", {"id": pa.array([], pa.int64())})
    files = {"train": "raw/*", "dev-a": "none/*", "all": "raw/*"}
    configure(project, source={"format": "parquet", "files": files})
    project.build()
    result = load(project)
    assert result.num_rows == {"train": 1, "dev-a": 0, "all": 1}
    assert result["dev-a"].features == result["train"].features


def test_the_fingerprint_follows_the_content_so_map_is_never_stale(project):
    configure(project)
    prints = []
    for value in (1, 2, 1):
        write_parquet(project / "raw/a.parquet", {"id": [value]})
        project.build()
        assert load(project)["train"].map(lambda row: {"y": -row["id"]})[0]["y"] == -value
        prints.append(json.loads((project.result() / "train/state.json").read_text()))
    assert prints[0] == prints[2] != prints[1]


@pytest.mark.parametrize("shuffle", [False, True])
def test_files_come_close_to_the_byte_bound_and_never_pass_it(project, monkeypatch, shuffle):
    monkeypatch.setattr(stream, "BATCH_BYTES", 20_000)
    write_parquet(project / "raw/a.parquet", mixed_rows(0, 2000))
    configure(project, {"bytes_per_shard": "60kB"}, steps=GRID, shuffle=shuffle)
    project.build()
    sizes = [path.stat().st_size for path in project.shards()]
    assert len(sizes) > 3
    assert all(54_000 < size <= 60_000 for size in sizes[:-1])


@pytest.mark.parametrize("shuffle", [False, True])
def test_merged_rows_are_whole_and_owe_nothing_to_the_window(project, monkeypatch, shuffle):
    monkeypatch.setattr(stream, "BATCH_BYTES", 5000)
    expected = {}
    for start in (0, 200, 400):  # each file repeats a third of the one before
        table = mixed_rows(start, 300)
        write_parquet(project / f"raw/{start}.parquet", table)
        for row in pa.table(table).to_pylist():
            grid = [[row["id"]] * 3] * 2
            expected.setdefault(row["id"], row | {"grid": grid, "__key__": str(row["id"])})
    source = {"format": "parquet", "files": "raw/*", "key_column": "id"}
    configure(project, source=source, steps=GRID, shuffle=shuffle, split={"test": 0.2})
    project.build()
    splits = [list(split) for split in load(project).values()]
    assert {row["id"]: row for split in splits for row in split} == expected
    assert project.counts() == {"read": 900, "written": 700, "duplicate": 200}
    ids = [row["id"] for row in splits[0]]
    assert (ids == sorted(ids)) != shuffle

    whole = project.checksums()
    monkeypatch.setattr(gather, "WINDOW_BYTES", 9000)
    project.config |= {"work_dir": "work2", "output_dir": "results2"}
    project.build()
    assert project.checksums() == whole


def test_a_shuffle_gives_the_same_order_as_in_a_webdataset(project, monkeypatch):
    monkeypatch.setattr(gather, "WINDOW_BYTES", 100)
    for number in range(3):
        write_parquet(project / f"raw/{number}.parquet", {"label": np.arange(40) + 40 * number})
    configure(project, {"samples_per_shard": 50}, shuffle=True)
    project.build()
    order = load(project)["train"][:]["label"]
    project.configure(output={"format": "webdataset"}).build()
    assert order == [int(sample["cls"]) for sample in project.samples()]


def test_no_columns_is_an_error(project):
    write_parquet(project / "raw/a.parquet", {"__key__": ["a"]})
    configure(project)
    with pytest.raises(BuildError, match="no column to store"):
        project.build()
