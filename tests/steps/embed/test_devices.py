"""What can be shown of the GPU path without a GPU."""

import os
import threading

import numpy as np
import pytest

from shardwright.steps.embed.settings import Embed
from shardwright.util.errors import BuildError
from shardwright.workflow import gpus, local_gpus
from shardwright.workflow.driver import host
from shardwright.workflow.driver.host import Host
from support.clip import cosines, tiny_clip
from support.inputs import image, write_zip

pytestmark = pytest.mark.xdist_group("clip")


@pytest.fixture
def two_gpus(monkeypatch, tmp_path):
    monkeypatch.setattr(local_gpus.glob, "glob", lambda pattern: ["/dev/nvidia0", "/dev/nvidia1"])
    monkeypatch.setattr(host, "_torch_is_cpu_only", lambda: False)
    monkeypatch.setattr(gpus.tempfile, "gettempdir", lambda: str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")


@pytest.mark.parametrize(
    ("visible", "found"),
    [("0,-1,1", ["0"]), ("NoDevFiles", []), ("1, 0,2,3", ["1", "0"]), ("GPU-a", ["GPU-a"])],
)
def test_gpus_are_counted_as_cuda_counts_them(two_gpus, monkeypatch, visible, found):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert local_gpus.local_gpus() == found


@pytest.mark.parametrize(
    ("cluster", "limit", "device", "jobs"),
    [
        (False, None, "cuda", 2),
        (False, 1, "cuda", 1),
        (False, 0, "cpu", 1),
        (True, None, "cpu", host.JOBS_ON_CLUSTER),
        (True, 8, "cuda", 8),
    ],
)
def test_auto_goes_by_the_machine_or_on_a_cluster_by_the_profile(
    two_gpus, cluster, limit, device, jobs
):
    here = Host(4, cluster, limit)
    assert (here.device(Embed()), here.embed_jobs(Embed())) == (device, jobs)


def test_auto_passes_over_gpus_that_cannot_be_used(two_gpus, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        assert Host(4, False, None).device(Embed()) == "cpu"
    monkeypatch.setattr(host, "_torch_is_cpu_only", lambda: True)
    assert Host(4, False, None).device(Embed()) == "cpu"
    assert Host(4, True, 1).device(Embed()) == "cuda"


def test_jobs_take_different_gpus_and_wait_when_there_is_none(two_gpus, tmp_path, monkeypatch):
    monkeypatch.setattr(gpus, "RETRY_SECONDS", 0.01)
    waiting, got = threading.Event(), []

    def third_job():
        with gpus.claim(["0", "1"], tmp_path, waiting.set) as gpu:
            got.append(gpu)

    third = threading.Thread(target=third_job, daemon=True)
    with gpus.claim(["0", "1"], tmp_path, pytest.fail) as first:
        with gpus.own_gpu(pytest.fail):
            assert (first, os.environ["CUDA_VISIBLE_DEVICES"]) == ("0", "1")
            third.start()
            assert waiting.wait(60) and not got
        third.join(60)
    assert got == ["1"]


def test_jobs_that_slurm_gave_a_gpu_do_not_wait_for_each_other(two_gpus, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with gpus.own_gpu(pytest.fail), gpus.own_gpu(pytest.fail):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"


@pytest.mark.slow
def test_cuda_asks_for_a_gpu_and_fails_without_one(project):
    write_zip(project / "raw/a.zip", {"a.jpg": image(0)})
    project.configure(
        source={"format": "zip", "files": "raw/*.zip"},
        embed={"model": tiny_clip(), "device": "cuda"},
        output={"format": "lance"},
    )
    text = project.snakemake(fails=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}).text
    assert "gpu=1" in text
    assert "Embedding is to run on a GPU" in text and "`embed.device: cpu`" in text
    assert not project.result().exists()


def encoder_and_pixels(**options):
    from shardwright.steps.embed.encoder import Encoder
    from shardwright.steps.embed.pretrained import Pretrained

    encoder = Encoder(Pretrained(tiny_clip(), "clip"), text=False, **options)
    return encoder, [encoder.preprocessor.decode(image(seed)) for seed in range(11)]


def test_running_out_of_memory_halves_the_batch():
    import torch

    encoder, pixels = encoder_and_pixels(batch_size=8)
    expected, tried, room = encoder.images(pixels), [], 3

    def small_gpu(module, arguments):
        tried.append(len(arguments[0]))
        if tried[-1] > room:
            raise torch.OutOfMemoryError

    encoder._model.vision_model.embeddings.register_forward_pre_hook(small_gpu)
    np.testing.assert_allclose(encoder.images(pixels), expected, atol=1e-5)
    assert tried == [8, 4, 2, 2, 2, 2, 2, 1]
    room = 0
    with pytest.raises(BuildError, match="no room for one sample"):
        encoder.images(pixels)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_gives_nearly_the_same_float32_vectors(dtype):
    full, pixels = encoder_and_pixels()
    vectors = encoder_and_pixels(dtype=dtype)[0].images(pixels)
    assert vectors.dtype == np.float32
    assert not np.array_equal(vectors, full.images(pixels))
    assert cosines(vectors, full.images(pixels)).min() > 0.999


def test_an_overflow_is_an_error_and_not_a_vector():
    encoder, pixels = encoder_and_pixels(dtype="float16")
    encoder._model.visual_projection.weight.data.sign_().mul_(60_000)
    with pytest.raises(BuildError, match=r"not finite.*float32"):
        encoder.images(pixels)
