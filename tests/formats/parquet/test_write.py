"""The `parquet` output, read back by `datasets`, DuckDB and polars."""

import datetime
import decimal
import io
import random
import wave

import datasets
import duckdb
import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard

from shardwright.core.verify import verify
from shardwright.formats.parquet import writer as files
from shardwright.storage.versions.location import open_location
from shardwright.util.errors import BuildError
from support.archives import write_folder
from support.inputs import image, write, write_parquet


def configure(project, output=(), **dataset):
    source = {"format": "parquet", "files": "raw/*.parquet"}
    output = {"format": "parquet", **dict(output)}
    project.configure(**{"source": source, "output": output} | dataset)


def load(project):
    return datasets.load_dataset(str(project.result()), cache_dir=str(project / "hf"))


def test_every_split_loads_with_its_features_and_the_card_is_true(project, caplog):
    photos = {f"{kind}/{n}.jpg": image((kind, n)) for kind in ("cat", "dog") for n in range(10)}
    write_folder(project / "raw", photos)
    card = {"license": "cc-by-4.0", "description": "Pets.\n\n---\n\n*All* of them."}
    shares = {"validation": 0.3, "nobody": 1e-9}
    configure(project, card, source={"format": "folder", "files": "raw"}, split=shares)
    project.build()
    counts = {name: split["samples"] for name, split in project.manifest()["splits"].items()}
    assert counts.pop("nobody") == 0
    loaded = load(project)
    assert loaded.num_rows == counts
    assert "Ignoring" not in caplog.text
    for split in loaded.values():
        assert split.features["image"] == datasets.Image()
        assert split.features["label"] == datasets.ClassLabel(names=["cat", "dog"])
        assert split[0]["image"].size == (24, 16)
    written = DatasetCard.load(project.result() / "README.md")
    assert written.data.license == "cc-by-4.0" and card["description"] in written.text
    assert f"| train | {counts['train']} | 1 |" in written.text
    assert verify(open_location(str(project.result())), deep=True, threads=1) == []

    pattern = f"{project.result()}/train/*.parquet"
    by_duckdb = [row[0] for row in duckdb.read_parquet(pattern).select("image.bytes").fetchall()]
    by_polars = polars.read_parquet(pattern)["image"].struct["bytes"].to_list()
    assert by_duckdb == by_polars == [row["image"]["bytes"] for row in project.rows()]
    assert set(by_duckdb) < set(photos.values())

    project.config["datasets"]["data"]["output"]["license"] = "mit"
    assert not project.build().made


def test_sound_is_audio(project):
    with wave.open(clip := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(320))
    cells = pa.array([{"bytes": clip.getvalue(), "path": "a.wav"}])
    schema = datasets.Features({"audio": datasets.Audio(decode=False)}).arrow_schema
    write_parquet(project / "raw/a.parquet", pa.table([cells], schema=schema))
    configure(project)
    project.build()
    train = load(project)["train"]
    assert isinstance(train.features["audio"], datasets.Audio)
    assert train.data["audio"][0]["bytes"].as_py() == clip.getvalue()


@pytest.mark.parametrize("names", ["numbered", "content"])
def test_rows_keep_their_order_in_files_near_the_bound(project, monkeypatch, names):
    monkeypatch.setattr(files, "ROW_GROUP_BYTES", 100_000)
    noise = random.Random(0).randbytes
    for start in (0, 1000):
        ids = range(start, start + 1000)
        write_parquet(project / f"raw/{start}.parquet", {"id": ids, "x": [noise(999) for _ in ids]})
    configure(project, {"bytes_per_shard": "400kB", "shard_names": names})
    project.build()
    assert load(project)["train"][:]["id"] == list(range(2000))
    sizes = [path.stat().st_size for path in project.shards()]
    assert max(sizes) <= 400_000 and sum(size > 380_000 for size in sizes) == 4
    footer = pq.read_metadata(project.shards()[0])
    assert footer.num_row_groups == 4 and footer.row_group(0).column(1).has_offset_index


def test_a_rebuild_with_the_same_counts_is_not_served_from_the_cache(project):
    configure(project)
    for word in ("old", "new"):
        write_parquet(project / "raw/a.parquet", {"text": [word]})
        project.build()
        assert load(project)["train"][0] == {"text": word}


def test_every_usual_type_loads_and_carries_over(project):
    values = {
        "when": datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
        "second": datetime.datetime(2020, 1, 2, 3, 4, 5),
        "day": datetime.date(2020, 1, 2),
        "span": datetime.timedelta(3),
        "price": decimal.Decimal("1.50"),
        "nothing": None,
        "raw": b"\xff",
        "nested": {"a": [[1], []], "b": None},
        "grid": np.arange(6, dtype=np.float16).tobytes(),
        "pair": [1, 2],
        "<b>|odd.name": "x",
    }
    write_parquet(project / "raw/a.parquet", {name: [value] for name, value in values.items()})
    write_parquet(project / "raw/b.parquet", {"grid": [values["grid"]]})
    steps = [
        {"tensors": {"grid": {"dtype": "float16", "shape": [2, 3]}}},
        {"cast": {"second": "timestamp[s]"}},
    ]
    configure(project, steps=steps, shuffle=True)
    same = project.config["datasets"]["data"] | {"output": {"format": "huggingface"}}
    project.configure("direct", **same).build("direct")
    project.configure("next", source={"dataset": "data"}, output=same["output"]).build("next")
    assert project.rows("next") == project.rows("direct")
    train = load(project)["train"]
    assert train.features["grid"] == datasets.Array2D((2, 3), "float16")
    assert values | {"grid": [[0, 1, 2], [3, 4, 5]]} in list(train)
    assert "| &lt;b&gt;\\|odd.name | string |" in (project.result() / "README.md").read_text()


def test_free_json_and_a_missing_vector_load(project):
    write_parquet(project / "raw/a.parquet", {"v": pa.array([[1, 2]], pa.list_(pa.int8(), 2))})
    write_parquet(project / "raw/b.parquet", {"w": [1]})
    configure(project)
    project.build()
    assert load(project)["train"][:]["v"] == [[1, 2], None]
    write(project / "free.py", "def add(s):\n    return s | {'x': s['w'] or {'a': [True]}}")
    configure(project, steps=[{"python": {"function": "free.py:add", "types": {"x": "json"}}}])
    project.build()
    assert load(project)["train"][:]["x"] == [{"a": [True]}, 1]


def test_a_split_that_datasets_cannot_name_is_refused_before_any_conversion(project):
    write_parquet(project / "raw/a.parquet", {"id": [1]})
    configure(project, split={"dev-a": 0.5})
    with pytest.raises(BuildError, match="cannot load a split named 'dev-a'"):
        project.build()
