"""Gathers loose files into inputs, so that a million files are not a million parts.

A sample starts a new input if a hash of its name says so. No boundary depends on any other
file, so one more sample changes one input or splits it in two, and the rest stay converted.
"""

from collections.abc import Sequence
from itertools import pairwise
from zlib import crc32

from shardwright.formats.files.settings import SampleFileSettings
from shardwright.storage.inputs.input import File, Input
from shardwright.util.errors import BuildError
from shardwright.util.media import other_media, split_extension
from shardwright.util.pairing import pair

MEAN_IMAGES = 128


def starts_input(name: str) -> bool:
    return crc32(name.encode()) % MEAN_IMAGES == 0


def gather(files: Sequence[File], split: str, source: SampleFileSettings) -> list[Input]:
    """Group `files`, which are in natural order, into inputs.

    An input lists its samples first, so a sample's position is its place in `Input.files`.
    """
    names = [file.name for file in files]
    paired = pair(names, source.roles)
    samples = paired.samples[: source.limit_files]
    if not samples:
        only = f", only files like {files[0].origin}" if files else ""
        hint = other_media(split_extension(name)[1] for name in names)
        raise BuildError(f"source.files: `{split}` has no {source.noun}{only}. {hint}")
    starts = [at for at, sample in enumerate(samples) if not at or starts_input(names[sample])]
    end = paired.samples[len(samples)] if len(samples) < len(paired.samples) else len(files)
    others = [number for number in reversed(paired.others) if number < end]

    inputs = []
    for start, stop in pairwise([*starts, len(samples)]):
        sidecars = (n for found in paired.sidecars.values() for n in found[start:stop])
        extras = {n: files[n] for n in sidecars if n is not None}
        while others and (stop == len(samples) or others[-1] < samples[stop]):
            other = others.pop()
            extras[other] = files[other].name_only()
        own = [*(files[n] for n in samples[start:stop]), *(extras[n] for n in sorted(extras))]
        inputs.append(Input(f"{names[samples[start]]}...", split, tuple(own), loose=True))
    return inputs
