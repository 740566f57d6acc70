"""The GPU path on a real device. Without one, these are skipped."""

import numpy as np
import pytest

from shardwright.steps.embed.settings import Embed
from shardwright.workflow.driver.host import Host
from support.clip import TOKENS, cosines, reference_vectors, tiny_clip
from support.inputs import image, write_parquet
from support.project import Project
from support.tables import read_table

pytestmark = [
    pytest.mark.xdist_group("clip"),
    pytest.mark.skipif(Host(1, False, None).device(Embed()) != "cuda", reason="needs a GPU"),
]
IMAGES = [image(seed, "PNG", (40 + seed % 7, 50)) for seed in range(300)]
CAPTIONS = [f"picture {'of ' * (n % 5)}{n}" for n in range(len(IMAGES))]


def configure(project, **embed):
    write_parquet(project / "raw/a.parquet", {"image": IMAGES, "caption": CAPTIONS})
    write_parquet(project / "raw/b.parquet", {"image": [b"no image"], "caption": ["nothing"]})
    return project.configure(
        source={"format": "parquet", "files": "raw/*.parquet"},
        embed={"model": tiny_clip(), "text": "caption", **embed},
        output={"format": "lance"},
    )


@pytest.mark.parametrize(("dtype", "least"), [("auto", 0.9999), ("bfloat16", 0.999)])
def test_auto_takes_the_gpu_and_gives_the_cpus_vectors(project, dtype, least):
    text = configure(project, dtype=dtype).snakemake().text
    assert "`device: auto` chose cuda" in text and "gpu=1" in text and "after all" not in text
    assert project.counts() == {"read": 301, "written": 300, "rejected": 1}
    table = read_table(project)
    images = reference_vectors(tiny_clip(), IMAGES)
    texts = reference_vectors(tiny_clip(), texts=CAPTIONS, padding=True, max_length=TOKENS)
    assert cosines(table["vector"].to_pylist(), images).min() > least
    assert cosines(table["text_vector"].to_pylist(), texts).min() > least


def test_one_gpu_gives_the_same_bits_on_any_number_of_cores(tmp_path):
    one, four = (configure(Project(tmp_path / name), device="cuda") for name in ("one", "four"))
    one.snakemake(cores=1)
    four.snakemake(cores=4)
    assert read_table(one).equals(read_table(four))


def test_a_full_gpu_halves_the_batch():
    import torch

    from shardwright.steps.embed.encoder import Encoder
    from shardwright.steps.embed.pretrained import Pretrained

    model = Pretrained(tiny_clip(), "clip")
    encoder = Encoder(model, text=False, device="cuda", dtype="float32", batch_size=9000)
    pixels = [encoder.preprocessor.decode(data) for data in IMAGES]
    expected = encoder.images(pixels)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 100e6  # the batch's pixels alone take more
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        vectors = encoder.images(pixels * 30)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert encoder.batch_size < 9000
    np.testing.assert_allclose(vectors, np.tile(expected, (30, 1)), atol=1e-2)
