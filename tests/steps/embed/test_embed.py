"""Embedding, through a small CLIP with seeded weights."""

import io
import json
import shutil
import zlib

import lancedb
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from kinds import zip_lance
from shardwright.core.samples import images
from shardwright.formats.lance.settings import Lance
from shardwright.util.errors import BuildError
from support.clip import SIZE, TOKENS, TOWER, cosines, reference_vectors, tiny_clip
from support.inputs import image, write_parquet, write_zip
from support.project import Project
from support.tables import read_table

pytestmark = pytest.mark.xdist_group("clip")


def configure(project, kind="zip", embed=None, **dataset):
    return project.configure(
        source={"format": kind, "files": f"raw/*.{kind}"},
        embed={"model": tiny_clip()} | (embed or {}),
        output={"format": "lance"},
        **dataset,
    )


def write_images(project, name, files):
    write_zip(project / f"raw/{name}.zip", {f"{n}.png": data for n, data in enumerate(files)})


def pngs(*seeds):
    return [image(seed, "PNG") for seed in seeds]


def encoded(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def damaged(seed):
    """A PNG that starts and ends well, so that only decoding finds the fault."""
    data = image(seed, "PNG")
    return data[:60] + bytes(200) + data[260:]


def assert_own_vectors(table, model=None):
    expected = reference_vectors(model or tiny_clip(), table["image"].to_pylist())
    assert cosines(table["vector"].to_pylist(), expected).min() > 0.9999
    return expected


@pytest.mark.parametrize("normalize", [True, False])
def test_vectors_match_the_models_own(project, normalize):
    sizes = [(32, 32), (24, 16), (101, 47), (47, 100), (333, 334), (1, 1), (2, 500), (640, 33)]
    write_images(project, "a", [image(n, "PNG", size) for n, size in enumerate(sizes)])
    configure(project, embed={"normalize": normalize, "batch_size": 3}).build(threads=2)
    table = read_table(project)
    assert table.schema.field("vector").type == pa.list_(pa.float32(), SIZE)
    expected = assert_own_vectors(table)
    assert cosines(expected[0], expected[1:]).max() < 0.999  # so a mix-up would show
    lengths = np.linalg.norm(table["vector"].to_pylist(), axis=1)
    assert lengths == pytest.approx(1 if normalize else np.linalg.norm(expected, axis=1), rel=1e-3)


@pytest.mark.parametrize("capability", ["AVX2", "AVX512"])
def test_vectors_are_the_same_with_and_without_onednn(project, monkeypatch, capability):
    monkeypatch.setattr("shardwright.steps.embed.cpu.get_cpu_capability", lambda: capability)
    write_images(project, "a", [image(n, "PNG", (32, 32)) for n in range(3)])
    configure(project, embed={"normalize": False}).build()
    table = read_table(project)
    expected = reference_vectors(tiny_clip(), table["image"].to_pylist())
    np.testing.assert_allclose(table["vector"].to_pylist(), expected, atol=1e-4)


def test_a_dataset_chooses_by_its_own_vectors_and_embeds_nothing_for_it(project):
    write_images(project, "a", pngs(1, 2, 3))
    write_images(project, "b", pngs(4, 2))
    configure(project).build()
    made = configure(project, dedup={"column": "vector", "near": 0.99999}).build().made
    assert made["parts"] == made["vectors"] == 0
    assert [(row["key"], row["match_key"]) for row in project.dropped()] == [
        ("b.zip/1.png", "a.zip/1.png")
    ]
    assert_own_vectors(read_table(project))


def test_text_vectors_and_similarity(project):
    captions = ["a cat", "word " * 500, "", None, "é ☃"]
    write_parquet(project / "raw/a.parquet", {"image": pngs(*range(5)), "caption": captions})
    configure(project, "parquet", {"text": "caption", "normalize": False}).build()
    rows = read_table(project).to_pylist()
    without = rows.pop(3)
    assert (without["text_vector"], without["similarity"]) == (None, None)
    texts = [row["caption"] for row in rows]
    expected = reference_vectors(tiny_clip(), texts=texts, padding=True, max_length=TOKENS)
    assert cosines([row["text_vector"] for row in rows], expected).min() > 0.9999
    similarities = cosines([row["vector"] for row in rows], expected)
    assert [row["similarity"] for row in rows] == pytest.approx(similarities, abs=1e-4)
    table = lancedb.connect(project.result()).open_table("train")
    (best,) = table.search(rows[2]["vector"], "vector").limit(1).to_list()
    assert best["__key__"] == rows[2]["__key__"]


def test_images_embed_as_they_look(project):
    colour = Image.open(io.BytesIO(image(0, "PNG", (40, 30))))
    grey, palette = colour.convert("L"), colour.quantize(16)
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    clear, on_white = colour.convert("RGBA"), colour.copy()
    clear.paste((0, 0, 0, 0), (0, 0, 20, 30))
    on_white.paste("white", (0, 0, 20, 30))
    turned = Image.Exif()
    turned[0x0112] = 6
    looks = [
        (encoded(colour.convert("CMYK"), "TIFF"), colour),
        (encoded(palette), palette),
        (encoded(grey), grey),
        (encoded(deep), grey),
        (encoded(clear), on_white),
        (encoded(colour.rotate(90, expand=True), exif=turned), colour),
    ]
    write_images(project, "a", [data for data, _ in looks])
    configure(project).build()
    table = read_table(project)
    assert table["image"].to_pylist() == [data for data, _ in looks]
    expected = reference_vectors(tiny_clip(), [encoded(seen.convert("RGB")) for _, seen in looks])
    assert cosines(table["vector"].to_pylist(), expected).min() > 0.9999


def claiming_size(width, height):
    data = image(0, "PNG")
    header = b"IHDR" + width.to_bytes(4) + height.to_bytes(4) + data[24:29]
    return data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]


@pytest.mark.parametrize("shuffle", [False, True])
def test_undecodable_images_are_rejected_and_the_rest_keep_their_vectors(
    project, monkeypatch, shuffle
):
    monkeypatch.setattr(Lance, "limits", lambda self: (4, None))
    huge = claiming_size(20_000, 20_000)
    write_images(project, 1, [*pngs(0, 1, 2, 3, 4), damaged(5), *pngs(6, 0), huge, *pngs(7)])
    write_images(project, 2, [damaged(8)])
    write_images(project, 3, [b"<html>"])
    write_images(project, 4, pngs(9))
    configure(project, embed={"batch_size": 3}, max_rejected=1, dedup="content", shuffle=shuffle)
    project.build(threads=3)
    assert project.counts() == {"read": 13, "written": 8, "rejected": 4, "duplicate": 1}
    reasons = {row["key"]: row["reason"] for row in project.dropped()}
    assert reasons["1.zip/5.png"].startswith("bad image: cut short or damaged")
    assert reasons["1.zip/8.png"].endswith(f"20000x20000 is over {images.MAX_PIXELS:,} pixels")
    table = read_table(project)
    assert sorted(table["image"].to_pylist()) == sorted(pngs(0, 1, 2, 3, 4, 6, 7, 9))
    assert_own_vectors(table)


def test_a_bad_copy_does_not_displace_a_good_one(project):
    columns = {"id": [1, 1, 2, 2], "image": [damaged(0), *pngs(1), None, *pngs(2)]}
    write_parquet(project / "raw/a.parquet", columns)
    configure(project, "parquet", max_rejected=1)
    project.config["datasets"]["data"]["source"]["key_column"] = "id"
    project.build()
    assert read_table(project)["image"].to_pylist() == pngs(1, 2)
    assert project.dropped()[1]["reason"] == "null in column 'image'"


def test_only_what_changed_is_embedded(project):
    for number in (1, 2):
        write_images(project, number, pngs(number, -number))
    configure(project).build()
    write_images(project, 3, pngs(3))
    assert project.build().made == {"schemas": 1, "parts": 1, "vectors": 1, "shards": 1}
    (project / "raw/1.zip").unlink()
    assert project.build().made == {"shards": 1}
    assert read_table(project)["image"].to_pylist() == pngs(2, -2, 3)

    other = tiny_clip(seed=1, size=8)
    assert configure(project, embed={"model": other}).build().made == {
        "models": 1,
        "vectors": 2,
        "shards": 1,
    }
    assert_own_vectors(read_table(project), other)
    assert project.manifest()["splits"]["train"]["vector_size"] == 8
    assert list(project.manifest()["models"]) == ["clip-1-8"]
    assert project.configure(embed=None).build().made == {"shards": 1}


def test_a_killed_job_resumes_at_the_input_it_was_on(project, monkeypatch):
    for number in range(3):
        write_images(project, number, pngs(number, number + 10))
    from shardwright.steps.embed.stream import Embedder

    stream = Embedder.stream

    def die_on_the_second(*arguments):
        yield from list(stream(*arguments))[:1]  # each input is one batch
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Embedder, "stream", die_on_the_second)
        configure(project).build()
    assert project.build().made == {"vectors": 2, "shards": 1}
    assert read_table(project)["image"].to_pylist() == pngs(0, 10, 1, 11, 2, 12)
    assert_own_vectors(read_table(project))


def test_threads_and_history_change_nothing(tmp_path):
    stepwise, clean = Project(tmp_path / "stepwise"), Project(tmp_path / "clean")
    for project in (stepwise, clean):
        project.configure(**zip_lance.dataset(project, "raw"))
    for number in range(3):
        for project in (stepwise, clean):
            zip_lance.KIND.write(project, "raw", number, 0)
        stepwise.build()
    clean.build(threads=3)
    assert zip_lance.content(stepwise) == zip_lance.content(clean)
    assert stepwise.manifest()["splits"] == clean.manifest()["splits"]


@pytest.mark.parametrize(
    ("embed", "extra", "message"),
    [
        (
            {"image": "imgae"},
            "n",
            "`embed.image`, there is no column 'imgae'. Did you mean 'image'",
        ),
        ({"image": "n"}, "n", "`embed.image` needs a column of image, but 'n' is int64"),
        ({"text": "captoin"}, "n", "`embed.text`.*Did you mean 'caption'"),
        ({"text": "image"}, "n", "`embed.text` needs a column of text"),
        ({}, "vector", "adds the column 'vector'"),
        ({"text": "caption"}, "similarity", "adds the column 'similarity'"),
    ],
)
def test_wrong_columns_fail_before_any_conversion(project, embed, extra, message):
    write_parquet(project / "raw/a.parquet", {"image": pngs(0), "caption": ["a"], extra: [1]})
    with pytest.raises(BuildError, match=message):
        configure(project, "parquet", embed).build()
    assert not (project / "work/data/parts").exists()


@pytest.fixture
def model(project):
    """A project with a copy of the model to spoil."""
    write_parquet(project / "raw/a.parquet", {"image": pngs(0, 1), "caption": ["a", "b"]})
    configure(project, "parquet", {"model": "clip"})
    return shutil.copytree(tiny_clip(), project / "clip")


def test_the_tokenizer_is_needed_only_for_text(project, model):
    for file in model.glob("tokenizer*"):
        file.unlink()
    project.build()
    with pytest.raises(BuildError, match=r"'clip' has no (usable )?tokenizer"):
        configure(project, "parquet", {"model": "clip", "text": "caption"}).build()


def test_missing_weights_are_not_made_up(project, model):
    config = json.loads((model / "config.json").read_text())
    config["vision_config"]["num_hidden_layers"] += 1
    (model / "config.json").write_text(json.dumps(config))
    with pytest.raises(BuildError, match="'clip' lacks 16 of its weights"):
        project.build()
    assert not project.result().exists()


def test_a_model_without_weights_converts_nothing(project, model):
    (model / "model.safetensors").unlink()
    with pytest.raises(BuildError, match="'clip' has no weights"):
        project.build()
    assert not (project / "work/data/parts").exists()


def test_another_kind_of_model_is_refused(project, model):
    (model / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(BuildError, match="'clip' is of the type 'bert'"):
        project.build()


def test_a_model_in_the_layout_of_the_first_clip_releases(project, model):
    import safetensors.torch
    import torch

    weights = safetensors.torch.load_file(model / "model.safetensors")
    torch.save(weights, model / "pytorch_model.bin")
    for name in ("model.safetensors", "processor_config.json"):
        (model / name).unlink()
    legacy = {"feature_extractor_type": "CLIPFeatureExtractor", "size": 32, "crop_size": 32}
    (model / "preprocessor_config.json").write_text(json.dumps(legacy | {"resample": 3}))
    project.build()
    assert_own_vectors(read_table(project))


def test_a_siglip_that_takes_any_aspect_ratio(project, model):
    import transformers

    shutil.rmtree(model)
    config = transformers.Siglip2Config(
        text_config=TOWER | {"vocab_size": 8},
        vision_config=TOWER | {"patch_size": 8, "num_patches": 16},
    )
    transformers.set_seed(0)
    transformers.Siglip2Model(config).save_pretrained(model)
    transformers.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16).save_pretrained(model)
    project.build()
    assert_own_vectors(read_table(project), model)
