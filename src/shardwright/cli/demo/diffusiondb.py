"""Zips and a metadata table laid out as DiffusionDB's are, with photographs for its images."""

import io
import json
import random
import uuid
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.cli.demo import put
from shardwright.cli.demo.photos import crops, encoded

ZIPS = 3
SIDE = 256
SAMPLERS = (
    "ddim", "plms", "k_euler", "k_euler_ancestral", "k_heun", "k_dpm_2", "k_dpm_2_ancestral",
    "k_lms", "others",
)  # fmt: skip
"""The table holds their numbers, from 1."""
METADATA = pa.schema(
    {
        "image_name": pa.string(),
        "prompt": pa.string(),
        "part_id": pa.uint16(),
        "seed": pa.uint32(),
        "step": pa.uint16(),
        "cfg": pa.float32(),
        "sampler": pa.uint8(),
        "width": pa.uint16(),
        "height": pa.uint16(),
        "user_name": pa.string(),
        "timestamp": pa.timestamp("us", "UTC"),
        "image_nsfw": pa.float32(),
        "prompt_nsfw": pa.float32(),
    }
)


def write(raw: Path) -> None:
    images = [(caption, encoded(photo, "PNG")) for caption, photo in crops(ZIPS, SIDE)]
    write_parts(raw / "diffusiondb", images, len(images) // ZIPS, SIDE)


def write_parts(folder: Path, images: list[tuple[str, bytes]], per_zip: int, side: int) -> None:
    """Write the zips and the table, from pairs of a prompt and a PNG. The rest is made up."""
    rows = [_row(n, prompt, 1 + n // per_zip, side) for n, (prompt, _) in enumerate(images)]
    for start in range(0, len(rows), per_zip):
        own, name = slice(start, start + per_zip), f"part-{rows[start]['part_id']:06d}"
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for row, (_, data) in zip(rows[own], images[own], strict=True):
                archive.writestr(zipfile.ZipInfo(row["image_name"]), data)
            listing = {row["image_name"]: _listed(row) for row in rows[own]}
            archive.writestr(zipfile.ZipInfo(f"{name}.json"), json.dumps(listing))
        put(folder / "images" / f"{name}.zip", file.getvalue())
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, METADATA), file)
    put(folder / "metadata.parquet", file.getvalue())


def _row(number: int, prompt: str, part: int, side: int) -> dict[str, Any]:
    rng = random.Random(number)
    posted = datetime(2022, 8, 6, 21, 30, tzinfo=UTC) + timedelta(minutes=number)
    return {
        "image_name": f"{uuid.UUID(int=rng.getrandbits(128), version=4)}.png",
        "prompt": prompt,
        "part_id": part,
        "seed": rng.getrandbits(32),
        "step": 50,
        "cfg": rng.choice([7.0, 7.5, 12.0]),
        "sampler": 1 + number % len(SAMPLERS),
        "width": side,
        "height": side,
        "user_name": rng.randbytes(32).hex(),
        "timestamp": None if number % 7 == 3 else posted,
        "image_nsfw": rng.random() / 4,
        "prompt_nsfw": rng.random() / 100,
    }


def _listed(row: dict[str, Any]) -> dict[str, Any]:
    short = {"p": "prompt", "se": "seed", "c": "cfg", "st": "step"}
    return {key: row[name] for key, name in short.items()} | {"sa": SAMPLERS[row["sampler"] - 1]}
