"""TFRecords in the shape of TFX's penguin example. The measurements are synthetic."""

import gzip
import random
from pathlib import Path

from shardwright.cli.demo import put
from shardwright.formats.tfrecord.framing import frame
from shardwright.formats.tfrecord.writer import example

MEASURES = ("body_mass_g", "culmen_depth_mm", "culmen_length_mm", "flipper_length_mm")
CENTRES = ((0.3, 0.6, 0.25, 0.3), (0.3, 0.6, 0.6, 0.4), (0.65, 0.25, 0.55, 0.75))
"""Invented for each species, on the scale from 0 to 1 that the example uses."""


def write(raw: Path) -> None:
    rng = random.Random(0)
    for split, count in (("train", 200), ("eval", 100)):
        records = []
        for _ in range(count):
            species = rng.randrange(len(CENTRES))
            sizes = (centre + rng.uniform(-0.2, 0.2) for centre in CENTRES[species])
            records.append(example(dict(zip(MEASURES, sizes, strict=True)) | {"species": species}))
        path = raw / "penguin" / f"Split-{split}" / "synthetic_tfrecord-00000-of-00001.gz"
        put(path, gzip.compress(b"".join(map(frame, records)), mtime=0))
