"""What `embed` can feed a GPU whose model costs nothing: python -m benchmarks.feed [SCALE]"""

import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from transformers import CLIPImageProcessorPil

from benchmarks.photos import photographs
from shardwright.formats.lance.datafiles import read_range, write_batches
from shardwright.steps.embed.pixels import Pixels, Preprocessor
from shardwright.steps.embed.settings import Embed
from shardwright.steps.embed.stream import Embedder
from shardwright.workflow.job import prepare_imports

CORES = len(os.sched_getaffinity(0))
PREPROCESSOR = Preprocessor(CLIPImageProcessorPil())
PHOTOS = photographs("JPEG", (500, 375))


class FreeModel:
    """Stands in for the encoder. It stacks each batch, as that does in pinned memory."""

    device, batch_size, preprocessor = "cuda", 256, PREPROCESSOR
    _batch = np.empty((batch_size, 224, 224, 3), np.uint8)

    def vector_size(self) -> int:
        return 512

    def images(self, images: Sequence[Pixels]) -> Any:
        np.stack([image["pixel_values"] for image in images], out=self._batch[: len(images)])
        return np.ones((len(images), 512), np.float32)


def decode(count: int) -> None:
    for number in range(count):
        PREPROCESSOR.decode(PHOTOS[number % len(PHOTOS)])


def decode_only(count: int) -> None:
    workers = [
        get_context("fork").Process(target=decode, args=[count // CORES]) for _ in range(CORES)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def feed(path: Path, count: int) -> None:
    output = SimpleNamespace(stored_columns=lambda file, names: read_range(path, 0, count, names))
    batches = Embedder(FreeModel(), Embed(), output).stream([SimpleNamespace(path=path)], CORES)
    assert sum(len(batch.vectors) for batch in batches) == count


def timed(work: Callable[[], None]) -> tuple[float, float, float]:
    """Seconds, CPU seconds, and those of this process alone."""
    before, started = os.times(), time.perf_counter()
    work()
    spent = np.subtract(os.times(), before)
    return time.perf_counter() - started, spent[:4].sum(), spent[:2].sum()


def main(path: Path, count: int) -> None:
    rows = pa.record_batch({"image": [PHOTOS[number % len(PHOTOS)] for number in range(100)]})
    write_batches(path, [rows] * (count // 100))
    ways = {"decoding alone": lambda: decode_only(count), "the feed": lambda: feed(path, count)}
    runs = [[timed(way) for way in ways.values()] for _ in range(3)]
    print(f"{count:,} JPEGs of {rows.nbytes // 100_000} kB on {CORES} cores\n")
    print("| what | images/s | CPU ms an image | in the main process |\n|---|--:|--:|--:|")
    for name, own in zip(ways, zip(*runs, strict=True), strict=True):
        seconds, cpu, alone = (median(values) / count for values in zip(*own, strict=True))
        print(f"| {name} | {1 / seconds:,.0f} | {cpu * 1000:.2f} | {alone * 1000:.2f} |")


if __name__ == "__main__":
    prepare_imports(CORES)
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "lance is not fork-safe")
    scale = float(sys.argv[1]) if sys.argv[1:] else 1
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch) / "images.lance", 100 * CORES * max(1, round(50 * scale)))
