"""Parquet in the shape of precomputed SDXL inputs: tiny photographs, and noise for the prompts."""

import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.cli.demo import put
from shardwright.cli.demo.photos import crops


def write(raw: Path) -> None:
    noise = np.random.default_rng(0)
    rows = []
    for caption, photo in crops(3, side=32):
        channels = np.asarray(photo.convert("RGBA"), np.float32).transpose(2, 0, 1)
        rows.append(
            {
                "caption": caption,
                "prompt_embeds": noise.standard_normal((77, 2048), np.float32).tobytes(),
                "pooled_prompt_embeds": noise.standard_normal(1280, np.float32).tobytes(),
                "latents_256": (channels / 127.5 - 1).tobytes(),
            }
        )
    for number in range(3):
        file = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(rows[number::3]), file)
        put(raw / "sdxl" / f"{number:05d}.parquet", file.getvalue())
