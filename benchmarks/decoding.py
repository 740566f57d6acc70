"""Decoding and resizing for `embed`, on one core: python -m benchmarks.decoding"""

import io
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import torch
from huggingface_hub import snapshot_download
from PIL import Image

from benchmarks.photos import SIZE, photographs
from shardwright.steps.embed.encoder import Encoder, unit
from shardwright.steps.embed.pixels import Pixels
from shardwright.steps.embed.pretrained import Pretrained

MODEL = "google/siglip-base-patch16-224"


def with_pillow(data: bytes) -> Pixels:
    image = Image.open(io.BytesIO(data)).convert("RGB")
    return {"pixel_values": np.asarray(image.resize((224, 224), Image.Resampling.BICUBIC))}


def milliseconds(decode: Callable[[bytes], Pixels], images: list[bytes]) -> float:
    started = time.process_time()
    for data in images * 4:
        decode(data)
    return (time.process_time() - started) * 1000 / (4 * len(images))


if __name__ == "__main__":
    folder = snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])
    encoder = Encoder(Pretrained(folder, MODEL), text=False)
    torch.set_num_threads(1)
    ways = with_pillow, encoder.preprocessor.decode
    print("| image | Pillow, ms | Shardwright, ms | times | lowest cosine |\n|---|--:|--:|--:|--:|")
    for kind, size in (("PNG", (512, 512)), ("JPEG", (512, 512)), ("JPEG", SIZE)):
        images = photographs(kind, size)
        runs = [[milliseconds(way, images) for way in ways] for _ in range(3)]
        plain, ours = map(median, zip(*runs, strict=True))
        first, second = (unit(encoder.images(list(map(way, images)))) for way in ways)
        cosine = (first * second).sum(axis=1).min()
        name = f"{kind}, {size[0]} × {size[1]}"
        print(f"| {name} | {plain:.1f} | {ours:.1f} | {plain / ours:.2f} | {cosine:.5f} |")
