"""The lines that load a result, as training runs them."""

import contextlib
import io
import pickle

import datasets
import pytest
from PIL import Image

from shardwright.storage.result.loading import loading_lines
from shardwright.storage.result.summary import summarise
from support.inputs import image, write_parquet
from support.ranks import keys_by_rank

TARS = {"format": "webdataset", "samples_per_shard": 2}


def build(project, name="data", output=TARS, count=6, **columns):
    keys = [f"k{number}" for number in range(count)]
    table = {"id": keys} | {column: [value] * count for column, value in columns.items()}
    write_parquet(project / f"raw/{name}.parquet", table)
    source = {"format": "parquet", "files": f"raw/{name}.parquet", "key_column": "id"}
    project.configure(name, source=source, output=output).build(name)
    return keys


def lines_of(project, name="data", folder=None):
    return loading_lines(folder or f"results/{name}", project.manifest(name))


def run(project, line):
    with contextlib.chdir(project.folder):
        exec(line, names := {})
        data = names["data"]
        return [data[n] for n in range(len(data))] if "wids" in line else list(data)


@pytest.mark.slow
def test_two_ranks_of_two_workers_get_each_sample_once(project):
    outputs = {
        "three": TARS,  # fewer shards than workers
        "many": TARS | {"samples_per_shard": 1, "shard_names": "content"},
        "arrow": {"format": "huggingface"},
        "parquet": {"format": "parquet"},
    }
    lines = {}
    for name, output in outputs.items():
        keys = build(project, name, output, text="a b")
        offered = lines_of(project, name)
        for reader in offered.keys() & {"webdataset", "wids", "datasets"}:
            lines[f"{name} {reader}"] = offered[reader]
    assert len(lines) == 8
    for reader, (first, second) in keys_by_rank(project.folder, lines).items():
        assert first and second and sorted(first + second) == keys, reader


def test_wids_is_not_served_an_earlier_build(project, monkeypatch):
    monkeypatch.setenv("WIDS_CACHE", str(project / "wids"))
    for word in ("old", "new"):
        build(project, text=word)
        assert {sample[".txt"] for sample in run(project, lines_of(project)["wids"])} == {word}


@pytest.mark.parametrize("mode", ["P", "L", "I;16"])
def test_a_mask_keeps_its_values_and_a_photo_is_rgb(project, mode):
    mask, grey = Image.new(mode, (4, 4), 7), io.BytesIO()
    if mode == "P":
        mask.putpalette(bytes(range(256)) * 3)
    mask.save(file := io.BytesIO(), "PNG")
    Image.open(io.BytesIO(image(1))).convert("L").save(grey, "JPEG")
    members = {"jpg": "photo", "mask.png": "mask", "png": "mask"}
    build(project, output=TARS | {"members": members}, photo=grey.getvalue(), mask=file.getvalue())
    line = lines_of(project)["webdataset"]
    sample = run(project, line)[0]
    assert sample["jpg"].mode == "RGB"
    for name in ("mask.png", "png"):
        assert (sample[name].mode, sample[name].getpixel((0, 0))) == (mode, 7)
    exec(line, names := {})
    assert pickle.dumps(names["data"])  # as for workers that are spawned


@pytest.mark.parametrize("member", ["jpg", "webp", "tiff", "avif", "image.jpg"])
def test_a_trainer_that_would_skip_the_samples_is_not_offered(member):
    split = {"samples": 1, "pattern": "train/d-{000000..000000}.tar", "members": [member, "txt"]}
    split["shards"] = [{"file": "train/d-000000.tar", "samples": 1}]
    manifest = {"splits": {"train": split}, "config": {"output": {"format": "webdataset"}}}
    lines = loading_lines("results/d", manifest)
    assert ("open_clip" in lines) == (member in ("jpg", "webp"))
    assert ("GroupViT" in lines) == (member == "jpg")


@pytest.mark.parametrize("names", ["numbered", "content"])
def test_the_lines_load_a_version_from_a_store(project, bucket, monkeypatch, names):
    monkeypatch.setenv("WIDS_CACHE", str(project / "wids"))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", project / "hf")
    for kind in ("webdataset", "huggingface", "parquet"):
        project.configure(kind, publish={"to": bucket.url})
        keys = build(project, kind, TARS | {"format": kind, "shard_names": names}, text="a b")
        url = f"{bucket.url}/{kind}/{project.manifest(kind)['sha256'][:12]}"
        for reader, line in lines_of(project, kind, url).items():
            if reader != "DuckDB":  # it would download an extension
                samples = run(project, line + ".collect().to_dicts()" * (reader == "polars"))
                assert sorted(sample["__key__"] for sample in samples) == keys, (kind, reader)


@pytest.mark.parametrize(
    ("output", "note"),
    [
        ({"samples_per_shard": 9}, "several ranks would come out uneven"),
        ({"samples_per_shard": 4}, "with 1 to 4 samples a shard, ranks come out uneven"),
        ({"factor": 4}, "even if ranks times workers divides 4\n"),
        ({"factor": 2, "remainder": "spread"}, "divides 6, to within one sample a shard"),
    ],
)
def test_the_summary_says_whether_ranks_come_out_even(project, output, note):
    build(project, output=TARS | output, count=9, text="a b")
    assert note in summarise(project.result(), project.cache())
