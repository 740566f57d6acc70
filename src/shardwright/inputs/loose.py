"""Gathers loose files into inputs, so that a million files are not a million parts.

An image starts a new input if a hash of its name says so. No boundary depends on any other
file, so one more image changes one input or splits it in two, and the rest stay converted.
"""

from collections.abc import Sequence
from itertools import pairwise
from zlib import crc32

from shardwright.base.errors import BuildError
from shardwright.base.pairing import pair
from shardwright.inputs.input import File, Input

MEAN_IMAGES = 128


def starts_input(name: str) -> bool:
    return crc32(name.encode()) % MEAN_IMAGES == 0


def gather(
    files: Sequence[File], split: str, limit: int | None, with_companions: bool
) -> list[Input]:
    """`files` are in natural order, and `limit` counts images.

    An input lists its images first, so a sample's position is its place in `Input.files`.
    """
    names = [file.name for file in files]
    paired = pair(names, with_companions)
    images = paired.images[:limit]
    if not images:
        only = f", only files like {files[0].origin}" if files else ""
        raise BuildError(
            f"source.files: `{split}` has no image{only}. Check the glob and `source.format`."
        )
    starts = [at for at, image in enumerate(images) if not at or starts_input(names[image])]
    end = paired.images[len(images)] if len(images) < len(paired.images) else len(files)
    others = [number for number in reversed(paired.others) if number < end]

    inputs = []
    for start, stop in pairwise([*starts, len(images)]):
        companions = (n for found in paired.companions.values() for n in found[start:stop])
        extras = {n: files[n] for n in companions if n is not None}
        while others and (stop == len(images) or others[-1] < images[stop]):
            other = others.pop()
            extras[other] = files[other].name_only()
        own = [*(files[n] for n in images[start:stop]), *(extras[n] for n in sorted(extras))]
        inputs.append(Input(f"{names[images[start]]}...", split, tuple(own), loose=True))
    return inputs
