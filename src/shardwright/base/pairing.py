"""Sorts named files into images, their same-named companions, and the rest.

Listing a folder needs this too, so it uses the standard library only.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

from shardwright.base.media import COMPANION_EXTENSIONS, IMAGE_EXTENSIONS, is_junk, split_extension


@dataclass(frozen=True)
class Pairing:
    """Each file is given by its number among the names. Junk is in none of these."""

    images: list[int]
    companions: dict[str, list[int | None]]
    """By extension, the companion of each image. An extension that no image has is absent."""
    others: list[int]


def pair(names: Sequence[str], with_companions: bool = True) -> Pairing:
    """`a.jpg` takes `a.jpg.txt` or else `a.txt`, in any Unicode normal form.

    Without `with_companions`, files with a companion's extension count as junk.
    """
    images, others = [], []
    offered: dict[str, dict[str, int]] = {extension: {} for extension in COMPANION_EXTENSIONS}
    for number, name in enumerate(names):
        if is_junk(name):
            continue
        stem, extension = split_extension(name)
        if extension in IMAGE_EXTENSIONS:
            images.append(number)
        elif extension not in offered:
            others.append(number)
        elif with_companions:
            earlier = offered[extension].setdefault(normalize("NFC", stem), number)
            if earlier != number:
                others.append(number)

    companions = {}
    for extension, by_stem in offered.items():
        if by_stem:
            whole_names = (normalize("NFC", names[image]) for image in images)
            found = [by_stem.get(n, by_stem.get(n.rpartition(".")[0])) for n in whole_names]
            unused = set(by_stem.values()).difference(found)
            others += unused
            if len(unused) < len(by_stem):
                companions[extension] = found
    return Pairing(images, companions, sorted(others))
