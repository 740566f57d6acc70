"""2,048 PNGs of 512x512 through CLIP's ViT-B/32, to a Lance table.

The weights are random, which costs the same and needs no download.
"""

import io
import json
import time
import zipfile
from pathlib import Path

import yaml

from benchmarks.harness import CORES, ROOT, Benchmark
from benchmarks.photos import repeated

MODEL = "clip-vit-b32"
SIDE = 512
PER_ZIP = 512
DISTINCT = 60
EXAMPLE = yaml.safe_load((ROOT / "config/examples/diffusiondb.yaml").read_text())


def save_model() -> None:
    import transformers

    transformers.set_seed(0)
    transformers.CLIPModel(transformers.CLIPConfig()).save_pretrained(MODEL)
    transformers.CLIPImageProcessorPil().save_pretrained(MODEL)


def make_inputs(scale: float) -> float:
    from shardwright.cli.demo.diffusiondb import write_parts
    from shardwright.cli.demo.photos import crops, encoded

    save_model()
    photos = [(text, encoded(photo, "PNG")) for text, photo in crops(DISTINCT // 10, SIDE)]
    images = repeated(photos, round(2048 * scale), seed=0)
    write_parts(Path("raw/diffusiondb"), images, PER_ZIP, SIDE)
    return len(images)


def script() -> None:
    import lance
    import pandas as pd
    import pyarrow as pa
    import transformers
    from PIL import Image

    model = transformers.CLIPModel.from_pretrained(MODEL)
    processor = transformers.CLIPImageProcessorPil.from_pretrained(MODEL)
    table = pd.read_parquet("raw/diffusiondb/metadata.parquet").set_index("image_name")
    rows = []
    for path in sorted(Path("raw/diffusiondb/images").glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            names = list(json.loads(archive.read(f"{path.stem}.json")))
            for start in range(0, len(names), 256):
                batch = names[start : start + 256]
                images = [Image.open(io.BytesIO(archive.read(name))) for name in batch]
                pixels = processor(images=images, return_tensors="pt")
                vectors = model.get_image_features(**pixels).pooler_output.detach().numpy()
                for name, image, vector in zip(batch, images, vectors, strict=True):
                    file = io.BytesIO()
                    image.save(file, "PNG")
                    rows.append({**table.loc[name], "vector": vector, "image": file.getvalue()})
    lance.write_dataset(pa.Table.from_pandas(pd.DataFrame(rows)), "out/train.lance")


def forward_only() -> float:
    """Seconds in the unchanged model alone, at batch 16, on pixels that are ready."""
    import pyarrow.parquet as pq
    import torch
    import transformers

    torch.set_num_threads(CORES)
    model = transformers.CLIPModel.from_pretrained(MODEL)
    count = pq.read_metadata("raw/diffusiondb/metadata.parquet").num_rows
    pixels = torch.randn(16, 3, 224, 224)
    with torch.inference_mode():
        model.get_image_features(pixel_values=pixels)
        started = time.perf_counter()
        for start in range(0, count, len(pixels)):
            model.get_image_features(pixel_values=pixels[: count - start])
    return time.perf_counter() - started


BENCHMARK = Benchmark(
    unit="images",
    make_inputs=make_inputs,
    dataset=EXAMPLE["datasets"]["diffusiondb"]
    | {"embed": {"model": MODEL, "normalize": False, "device": "cpu"}},
    script=script,
    limit=forward_only,
)
