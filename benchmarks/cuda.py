"""The `diffusiondb` job on one GPU and all cores: python -m benchmarks.cuda [SCALE]"""

import io
import os
import re
import sys
import tempfile
import time
import zipfile
from multiprocessing import Pool
from pathlib import Path

from benchmarks.diffusiondb import BENCHMARK, DISTINCT, MODEL
from benchmarks.harness import call, snakemake

CORES = len(os.sched_getaffinity(0))
BATCH = 256


def forward_only() -> float:
    """Seconds for one image in the unchanged model, in float16, on pixels that are on the card."""
    import torch
    import transformers

    model = transformers.CLIPModel.from_pretrained(MODEL, dtype=torch.float16).cuda()
    pixels = torch.randn(BATCH, 3, 224, 224, dtype=torch.float16, device="cuda")
    for rounds in (10, 100):  # the first warms up
        started = time.perf_counter()
        with torch.inference_mode():
            for _ in range(rounds):
                model.get_image_features(pixel_values=pixels)
        torch.cuda.synchronize()
    return (time.perf_counter() - started) / rounds / BATCH


def read_images(count: int) -> list[bytes]:
    with zipfile.ZipFile(min(Path("raw/diffusiondb/images").iterdir())) as archive:
        return [archive.read(name) for name in archive.namelist()[:count]]


def _decode(_: int) -> float:
    from PIL import Image

    images = read_images(DISTINCT) * 8
    started = time.perf_counter()
    for data in images:
        Image.open(io.BytesIO(data)).resize((224, 224), Image.Resampling.BICUBIC)
    return len(images) / (time.perf_counter() - started)


def decode_only() -> float:
    """Seconds for one image when every core, in a process of its own, decodes and resizes."""
    with Pool(CORES) as pool:
        return 1 / sum(pool.map(_decode, range(CORES), 1))


def lowest_cosine(dtype: str) -> float:
    """Between the vectors from the card and those from the CPU in float32."""
    from shardwright.steps.embed.encoder import Encoder, unit
    from shardwright.steps.embed.pretrained import Pretrained

    cpu = Encoder(Pretrained(MODEL, MODEL), text=False)
    card = Encoder(Pretrained(MODEL, MODEL), text=False, device="cuda", dtype=dtype)
    pixels = [cpu.preprocessor.decode(data) for data in read_images(DISTINCT)]
    return (unit(cpu.images(pixels)) * unit(card.images(pixels))).sum(axis=1).min()


def main(folder: Path, scale: float) -> None:
    def value(expression: str) -> float:
        return call("cuda", expression, folder)[1] or 0

    images = value(f"BENCHMARK.make_inputs({scale})")
    whole = snakemake(
        folder,
        BENCHMARK.dataset | {"embed": {"model": MODEL, "device": "cuda"}},
        *("--cores", str(CORES), "--resources", "gpu=1"),
    )
    (log,) = folder.glob("work/bench/build-*/logs/embed/*.log")
    embedding = sum(map(float, re.findall(r"Made \S+ in (\S+) s", log.read_text())))
    print(f"{images:,.0f} images on {CORES} cores; peak {whole.peak_bytes / 1e9:.2f} GB\n")
    print("| what | images/s |\n|---|--:|")
    print(f"| the forward pass alone | {1 / value('forward_only()'):,.0f} |")
    print(f"| decoding and resizing alone | {1 / value('decode_only()'):,.0f} |")
    print(f"| the `embed` job, once its model is loaded | {images / embedding:,.0f} |")
    print(f"| the whole build | {images / whole.seconds:,.0f} |")
    print("\n| `dtype` | lowest cosine with the CPU's vector |\n|---|--:|")
    for dtype in ("float32", "float16", "bfloat16"):
        print(f"| {dtype} | {value(f'lowest_cosine({dtype!r})'):.6f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 16)
