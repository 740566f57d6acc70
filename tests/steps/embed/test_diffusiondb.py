"""The example config on photographs, with the real SigLIP."""

import datetime
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from shardwright.cli.demo.diffusiondb import SAMPLERS, write_parts
from shardwright.cli.demo.photos import crops, encoded
from support import ROOT
from support.clip import SIZE, cosines, reference_vectors, tiny_clip
from support.inputs import image
from support.project import Project
from support.search import hits
from support.tables import read_table

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("siglip")]

EXAMPLE = (ROOT / "config/examples/diffusiondb.yaml").read_text()


def example(project, config=EXAMPLE, **embed):
    dataset = yaml.safe_load(config)["datasets"]["diffusiondb"]
    dataset["embed"] |= embed
    return project.configure(**dataset)


def write_noise(project, count, per_zip):
    images = [(f"prompt {n} é ", image(n, "PNG")) for n in range(count)]
    write_parts(project / "raw/diffusiondb", images, per_zip, 512)


def test_columns_and_types(project):
    write_noise(project, 10, 4)
    example(project, model=tiny_clip()).build()
    table = read_table(project)
    assert [(field.name, field.type) for field in table.schema] == [
        ("__key__", pa.string()),
        ("prompt", pa.string()),
        ("seed", pa.uint32()),
        ("step", pa.uint16()),
        ("cfg", pa.float32()),
        ("sampler", pa.string()),
        ("width", pa.uint16()),
        ("height", pa.uint16()),
        ("timestamp", pa.timestamp("s")),
        ("image_nsfw", pa.float32()),
        ("prompt_nsfw", pa.float32()),
        ("vector", pa.list_(pa.float32(), SIZE)),
        ("image", pa.binary()),
    ]
    assert table["image"].to_pylist() == [image(n, "PNG") for n in range(10)]
    assert table["prompt"].to_pylist() == [f"prompt {n} é " for n in range(10)]
    assert table["sampler"].to_pylist() == [*SAMPLERS, "ddim"]
    assert table["timestamp"].to_pylist()[2:4] == [datetime.datetime(2022, 8, 6, 21, 32), None]
    assert max(table["seed"].to_pylist()) > 2**31
    expected = reference_vectors(tiny_clip(), table["image"].to_pylist())
    assert table["vector"][0].as_py() == pytest.approx(expected[0], abs=1e-2)


def test_the_10k_subset_is_parts_2_to_11(project):
    write_noise(project, 12, 1)
    example(
        project, re.sub(r"# (exclude|limit_files):", r"\1:", EXAMPLE), model=tiny_clip()
    ).build()
    inputs = [item["path"] for item in project.manifest()["inputs"]]
    assert inputs == [f"part-{number:06d}.zip" for number in range(2, 12)]


def test_a_value_that_does_not_fit_names_its_row(project):
    write_noise(project, 3, 3)
    path = project / "raw/diffusiondb/metadata.parquet"
    table = pq.read_table(path)
    pq.write_table(table.drop_columns("seed").append_column("seed", [[1, 2**32, 3]]), path)
    example(project, model=tiny_clip()).configure(max_rejected=1).build()
    (row,) = project.dropped()
    assert row["key"] == f"part-000001.zip/{table['image_name'][1]}"
    assert row["reason"] == "'seed' does not fit uint32: 4294967296"


@pytest.fixture(scope="module")
def photos(tmp_path_factory, siglip):
    project = Project(tmp_path_factory.mktemp("diffusiondb"))
    images = [(caption, encoded(photo, "PNG")) for caption, photo in crops(1)]
    write_parts(project / "raw/diffusiondb", images, 5, 256)
    outcome = example(project, model=siglip, text="prompt").snakemake("--resources", "gpu=0")
    assert "`device: auto` chose cpu" in outcome.text
    assert (outcome.jobs["embed"], outcome.made["vectors"]) == (1, 2)
    return project


def test_vectors_match_siglips_own(photos, siglip):
    rows = read_table(photos)[:3].to_pydict()
    assert cosines(rows["vector"], reference_vectors(siglip, rows["image"])).min() > 0.9999
    texts = reference_vectors(siglip, texts=rows["prompt"], padding="max_length")
    assert cosines(rows["text_vector"], texts).min() > 0.9999
    assert re.fullmatch("[0-9a-f]{40}", photos.manifest()["models"][siglip])


@pytest.mark.parametrize("thing", ["cat", "rocket", "cup of coffee"])
def test_a_text_finds_its_photograph(photos, thing):
    best, *_ = hits(photos.folder, "results/data", f"a {thing}")
    assert thing in best["prompt"]
