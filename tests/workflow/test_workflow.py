"""The `sdxl` and `yfcc14m` jobs through the real `snakemake`, read back by the real readers."""

import io
import json
import pickle
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

from support.inputs import image, write_parquet, write_tsv, write_zip
from support.project import Project

pytestmark = pytest.mark.xdist_group("workflow")

SHAPES = {"prompt_embeds": (7, 16), "pooled_prompt_embeds": (12,), "latents_256": (4, 3, 3)}
SDXL = {
    "source": {"format": "parquet", "files": "raw/sdxl/*.parquet"},
    "steps": [{"tensors": {n: {"dtype": "float32", "shape": list(s)} for n, s in SHAPES.items()}}],
    "output": {
        "format": "webdataset",
        "members": {"pickle": list(SHAPES)},
        "samples_per_shard": 5,
        "factor": 4,
    },
}
YFCC = {
    "source": {
        "format": "zip",
        "files": "raw/yfcc/*.zip",
        "key": "stem",
        "table": {"files": "raw/captions.tsv", "key": "file"},
    },
    "steps": [{"min_words": {"column": "caption", "count": 2}}],
    "output": {
        "format": "webdataset",
        "members": {"jpg": "image", "txt": "caption"},
        "bytes_per_shard": "30kB",
        "samples_per_shard": 100,
    },
}
ROWS = {"2.parquet": 13, "10.parquet": 7, "11.parquet": 3, "12.parquet": 24}
PHOTOS = [f"{zip_number:03x}{n:02x}" for zip_number in range(4) for n in range(9)]


def tensor(key, name):
    seed = list(f"{key} {name}".encode())
    return np.random.default_rng(seed).random(SHAPES[name], np.float32)


def caption(photo):
    return "short" if photo.endswith("08") else f"photo n° {photo}"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("built"))
    for file, rows in ROWS.items():
        keys = [f"{file}/{row:08d}" for row in range(rows)]
        columns = {name: [tensor(key, name).tobytes() for key in keys] for name in SHAPES}
        write_parquet(project / "raw/sdxl" / file, columns | {"unused": range(rows)})
    for number in range(4):
        members = {
            f"data/images/{p[:3]}/{p}.jpg": image(p) for p in PHOTOS if int(p[:3], 16) == number
        }
        compression = zipfile.ZIP_DEFLATED if number % 2 else zipfile.ZIP_STORED
        write_zip(project / f"raw/yfcc/{number:03x}.zip", members, compression)
    rows = [(f"{p[:3]}/{p}.jpg", caption(p)) for p in [*PHOTOS, "fffff"]]
    write_tsv(project / "raw/captions.tsv", ("file", "caption"), rows)
    project.configure("sdxl", **SDXL).configure("yfcc14m", **YFCC)
    project.outcome = project.snakemake()
    return project


def test_every_rule_runs_and_the_summary_tells_the_counts(built):
    assert (built.outcome.jobs["convert"], built.outcome.made["parts"]) == (2, 8)
    assert built.outcome.jobs["write_indexes"] == 2
    assert built.counts("sdxl") == {"read": 47, "written": 40, "held_back": 7}
    assert built.counts("yfcc14m") == {"read": 36, "written": 32, "filtered": 4}
    assert "sdxl: 4 inputs: 4 new, 0 changed, 0 gone" in built.outcome.text
    assert "47 read = 40 written" in built.outcome.text
    assert "1 table row has no image" in built.outcome.text


def test_a_build_with_nothing_to_do_still_gives_each_summary_once(built):
    outcome = built.snakemake("sdxl", "yfcc14m")
    assert not outcome.jobs
    assert outcome.text.count("47 read = 40 written") == outcome.text.count("36 read") == 1


def test_webdataset_returns_each_array_as_it_was(built):
    import webdataset

    pattern = f"{built.result('sdxl')}/{built.manifest('sdxl')['splits']['train']['pattern']}"
    samples = list(webdataset.WebDataset(pattern, shardshuffle=False).decode())
    written = [sample["__key__"].replace("%2E", ".") for sample in samples]
    for key, sample in zip(written, samples, strict=True):
        for name in SHAPES:
            np.testing.assert_array_equal(sample["pickle"][name], tensor(key, name), strict=True)
    held = [row["key"] for row in built.dropped("sdxl")]
    everything = [f"{file}/{row:08d}" for file, rows in ROWS.items() for row in range(rows)]
    assert sorted(written + held) == sorted(everything)


def test_wids_and_datasets_return_each_photo_and_caption(built, tmp_path):
    import datasets
    import wids

    expected = {p: (image(p), caption(p)) for p in PHOTOS if caption(p) != "short"}
    folder = built.result("yfcc14m") / "train"
    indexed = wids.ShardListDataset(
        str(folder / "shardindex.json"), cache_dir=str(tmp_path), transformations=[]
    )
    samples = [indexed[number] for number in range(len(indexed))]
    assert {
        s["__key__"]: (s[".jpg"].read(), s[".txt"].read().decode()) for s in samples
    } == expected

    loaded = datasets.load_dataset(
        "webdataset", data_files=f"{folder}/*.tar", split="train", cache_dir=str(tmp_path)
    ).cast_column("jpg", datasets.Image(decode=False))
    assert {row["__key__"]: (row["jpg"]["bytes"], row["txt"]) for row in loaded} == expected


@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_get_equal_numbers_of_samples(built, ranks):
    folder = built.result("sdxl") / "train"
    wdinfo = pickle.loads((folder / "wdinfo.pkl").read_bytes())
    assert (wdinfo["chunk_size"], wdinfo["total_key_count"]) == (5, 40)

    def count(name):
        with tarfile.open(folder / name) as tar:
            return len(tar.getnames())

    per_rank = [sum(map(count, wdinfo["tar_files"][rank::ranks])) for rank in range(ranks)]
    assert per_rank == [40 // ranks] * ranks


def test_index_files_are_true(built):
    folder = built.result("yfcc14m") / "train"
    sizes = json.loads((folder / "sizes.json").read_text())
    assert list(sizes) == [f"yfcc14m-{number:06d}.tar" for number in range(len(sizes))]
    checksums = built.checksums("yfcc14m")
    for shard in built.manifest("yfcc14m")["splits"]["train"]["shards"]:
        path = built.result("yfcc14m") / shard["file"]
        assert shard["bytes"] == path.stat().st_size <= 30_000
        assert shard["sha256"] == checksums[shard["file"]]
        assert not path.stat().st_mode & 0o222
        with tarfile.open(fileobj=io.BytesIO(path.read_bytes())) as tar:
            members = [f"{m.name[-3:]} {m.offset_data} {m.size} {m.name}" for m in tar]
        lines = [f"{jpg} {txt}" for jpg, txt in zip(members[::2], members[1::2], strict=True)]
        assert path.with_suffix(".idx").read_text().splitlines() == [f"v1.2 {len(lines)}", *lines]
        assert sizes[path.name] == shard["samples"] == len(lines)


def test_the_manifest_names_no_folder(built):
    manifest = built.manifest("yfcc14m")
    assert "raw" not in json.dumps(manifest)
    assert [entry["path"] for entry in built.manifest("sdxl")["inputs"]] == list(ROWS)


@pytest.mark.slow
def test_cores_folder_and_job_size_change_no_byte(built, tmp_path):
    other = Project(tmp_path / "elsewhere")
    shutil.copytree(built / "raw", other / "raw", copy_function=shutil.copy)
    other.config = built.config
    assert other.snakemake("--config", "inputs_per_job=3", cores=1).jobs["convert"] == 4
    for name in ("sdxl", "yfcc14m"):
        assert other.checksums(name) == built.checksums(name)
