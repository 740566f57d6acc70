"""4 GB of ImageNet-style TFRecords in 8 files, to a DatasetDict. The 100 kB JPEGs are noise."""

import io
from pathlib import Path

import numpy as np

from benchmarks.harness import Benchmark
from benchmarks.penguins import FILES, convert

SIDE = 365
TYPES = {"image/encoded": "image", "image/class/label": "int64", "image/filename": "string"}


def noise_jpeg(seed: int) -> bytes:
    from PIL import Image

    pixels = np.random.default_rng(seed).integers(0, 256, (SIDE, SIDE, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=85)
    return file.getvalue()


def make_inputs(scale: float) -> float:
    from shardwright.formats.tfrecord.framing import frame
    from shardwright.formats.tfrecord.writer import example

    images = [noise_jpeg(seed) for seed in range(101)]
    Path("raw").mkdir()
    for number in range(FILES):
        with open(f"raw/train-{number:05d}-of-{FILES:05d}", "wb") as file:
            for row in range(max(1, round(40_000 * scale / FILES))):
                values = images[row % len(images)], row % 1000, f"{number}_{row}.JPEG"
                file.write(frame(example(dict(zip(TYPES, values, strict=True)))))
    return sum(path.stat().st_size for path in Path("raw").iterdir()) / 1e6


BENCHMARK = Benchmark(
    unit="MB",
    make_inputs=make_inputs,
    dataset={
        "source": {"format": "tfrecord", "files": "raw/*", "features": {"image/encoded": "image"}},
        "output": {"format": "huggingface"},
    },
    script=lambda: convert(TYPES),
)
