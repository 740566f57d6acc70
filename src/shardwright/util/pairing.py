"""Sorts named files into samples, their same-named sidecars, and the rest.

Listing a folder needs this too, so it uses the standard library only.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import normalize

from shardwright.util.media import IMAGE_EXTENSIONS, SIDECAR_EXTENSIONS, is_junk, split_extension


class Roles(NamedTuple):
    """The extensions of the files that play each part."""

    samples: Collection[str] = IMAGE_EXTENSIONS
    sidecars: Sequence[str] = SIDECAR_EXTENSIONS
    ignored: Collection[str] = ()


@dataclass(frozen=True)
class Pairing:
    """What `pair` found. Each file is given by its index among the names; junk is left out."""

    samples: list[int]
    sidecars: dict[str, list[int | None]]
    """By extension, the sidecar of each sample. An extension that no sample has is absent."""
    others: list[int]
    stems: list[str]
    """Each sample's name without its extension."""
    extensions: set[str]
    """Those that samples have."""


def pair(names: Sequence[str], roles: Roles) -> Pairing:
    """Pair each sample with its sidecar files.

    `a.jpg` takes `a.jpg.txt` or else `a.txt`, in any Unicode normal form.
    """
    samples, others, stems, extensions = [], [], [], set()
    candidates: dict[str, dict[str, int]] = {extension: {} for extension in roles.sidecars}
    for number, name in enumerate(names):
        if is_junk(name):
            continue
        stem, extension = split_extension(name)
        if extension in roles.samples:
            samples.append(number)
            stems.append(stem)
            extensions.add(extension)
        elif extension in candidates:
            if candidates[extension].setdefault(normalize("NFC", stem), number) != number:
                others.append(number)
        elif extension not in roles.ignored:
            others.append(number)

    sidecars = {}
    for extension, by_stem in candidates.items():
        if by_stem:
            whole_names = (normalize("NFC", names[sample]) for sample in samples)
            found = [by_stem.get(n, by_stem.get(n.rpartition(".")[0])) for n in whole_names]
            unused = set(by_stem.values()).difference(found)
            others += unused
            if len(unused) < len(by_stem):
                sidecars[extension] = found
    return Pairing(samples, sidecars, sorted(others), stems, extensions)
