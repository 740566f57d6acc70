"""`embed` on one GPU and all cores: python -m benchmarks.cuda [--scale X] [--against FOLDER]"""

import argparse
import os
import re
import shutil
import tempfile
import time
import zipfile
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks import diffusiondb
from benchmarks.diffusiondb import DISTINCT, MODEL
from benchmarks.harness import OURS, ROOT, call, snakemake
from benchmarks.photos import write_jpegs

CORES = len(os.sched_getaffinity(0))
BATCH, JPEGS_A_ZIP = 256, 4096


def make_jpegs(scale: float) -> int:
    diffusiondb.save_model()
    return write_jpegs((500, 375), max(1, round(24 * scale)), JPEGS_A_ZIP)


class Workload(NamedTuple):
    make_inputs: Callable[[float], float]
    dataset: dict[str, Any]


WORKLOADS = {
    "png": Workload(
        lambda scale: diffusiondb.make_inputs(8 * scale), diffusiondb.BENCHMARK.dataset
    ),
    "jpeg": Workload(
        make_jpegs,
        {"source": {"format": "zip", "files": "raw/*.zip"}, "output": {"format": "lance"}},
    ),
}


def forward_only() -> float:
    """Images a second in the unchanged model, in float16, on pixels that are on the card."""
    import torch
    import transformers

    model = transformers.CLIPModel.from_pretrained(MODEL, dtype=torch.float16).cuda()
    pixels = torch.randn(BATCH, 3, 224, 224, dtype=torch.float16, device="cuda")
    seconds = []
    for _ in range(100):
        started = time.perf_counter()
        with torch.inference_mode():
            model.get_image_features(pixel_values=pixels)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return BATCH / median(seconds)


def read_images(count: int) -> list[bytes]:
    with zipfile.ZipFile(min(Path("raw").rglob("*.zip"))) as archive:
        return [archive.read(name) for name in archive.namelist()[:count]]


def _decode_for_a_while(_: int) -> float:
    from transformers import CLIPImageProcessorPil

    from shardwright.steps.embed.pixels import Preprocessor

    preprocessor, images = Preprocessor(CLIPImageProcessorPil()), read_images(DISTINCT)
    count, started = 0, time.perf_counter()
    while (seconds := time.perf_counter() - started) < 2:
        preprocessor.decode(images[count % len(images)])
        count += 1
    return count / seconds


def decode_only() -> float:
    """Images a second when every core, in a process of its own, decodes as `embed` does."""
    from shardwright.workflow.job import prepare_imports

    prepare_imports(1)
    _decode_for_a_while(0)  # imports all before the fork
    with get_context("fork").Pool(CORES) as pool:
        return median(sum(pool.map(_decode_for_a_while, range(CORES), 1)) for _ in range(3))


def lowest_cosine(dtype: str) -> float:
    """Between the vectors from the card and those from the CPU in float32."""
    from shardwright.steps.embed.encoder import Encoder, unit
    from shardwright.steps.embed.pretrained import Pretrained

    cpu = Encoder(Pretrained(MODEL, MODEL), text=False)
    card = Encoder(Pretrained(MODEL, MODEL), text=False, device="cuda", dtype=dtype)
    pixels = [cpu.preprocessor.decode(data) for data in read_images(DISTINCT)]
    return (unit(cpu.images(pixels)) * unit(card.images(pixels))).sum(axis=1).min()


def value(expression: str, folder: Path) -> float:
    return call("cuda", expression, folder)[1] or 0


def build(folder: Path, dataset: dict[str, Any], root: Path) -> tuple[float, float, float]:
    """Return the seconds of `embed` once its model is loaded, those of the build, and its peak."""
    dataset = dataset | {"embed": {"model": MODEL, "device": "cuda"}}
    whole = snakemake(folder, dataset, "--cores", str(CORES), "--resources", "gpu=1", root=root)
    (log,) = folder.glob("work/bench/build-*/logs/embed/*.log")
    seconds = re.findall(r"Made \S+ in (\S+) s", log.read_text())
    assert len(seconds) == len(list(folder.glob("raw/**/*.zip"))), "some inputs share vectors"
    for made in ("work", "results", ".snakemake"):
        shutil.rmtree(folder / made, ignore_errors=True)
    return sum(map(float, seconds)), whole.seconds, whole.peak_bytes


def race(name: str, folder: Path, scale: float, roots: dict[str, Path], runs: int) -> None:
    images = value(f"WORKLOADS[{name!r}].make_inputs({scale})", folder)
    print(f"\n{name}: {images:,.0f} images on {CORES} cores")
    print(f"decoding alone: {value('decode_only()', folder):,.0f} images/s\n")
    dataset = WORKLOADS[name].dataset
    turns = [[build(folder, dataset, root) for root in roots.values()] for _ in range(runs)]
    print("| who | `embed`, images/s | whole build, images/s | peak GB |\n|---|--:|--:|--:|")
    for who, own in zip(roots, zip(*turns, strict=True), strict=True):
        embedding, whole, peak = map(median, zip(*own, strict=True))
        print(f"| {who} | {images / embedding:,.0f} | {images / whole:,.0f} | {peak / 1e9:.2f} |")


def describe_model(folder: Path) -> None:
    value("make_jpegs(0)", folder)
    print(f"the forward pass alone: {value('forward_only()', folder):,.0f} images/s\n")
    print("| `dtype` | lowest cosine with the CPU's vector |\n|---|--:|")
    for dtype in ("float32", "float16", "bfloat16"):
        print(f"| {dtype} | {value(f'lowest_cosine({dtype!r})', folder):.6f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["model", *WORKLOADS])
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--against", type=Path, help="a checkout of another commit")
    arguments = parser.parse_args()
    roots = {OURS: ROOT}
    if arguments.against:
        roots[arguments.against.name] = arguments.against.resolve()
    for name in [arguments.only] if arguments.only else ["model", *WORKLOADS]:
        with tempfile.TemporaryDirectory() as scratch:
            if name == "model":
                describe_model(Path(scratch))
            else:
                race(name, Path(scratch), arguments.scale, roots, arguments.runs)


if __name__ == "__main__":
    main()
