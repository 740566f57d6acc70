"""Sorts named files into samples, their same-named sidecars, and the rest.

Listing a folder needs this too, so it uses the standard library only.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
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
    repeated: int
    """How many sidecars no sample takes, since an archive holds their names more than once."""


def pair(names: Sequence[str], roles: Roles) -> Pairing:
    """Pair each sample with its sidecar files.

    `a.jpg` takes `a.jpg.txt` or else `a.txt`, in any Unicode normal form.
    """
    samples, others, stems, extensions = [], [], [], set()
    candidates: dict[str, dict[str, int]] = {extension: {} for extension in roles.sidecars}
    copies: dict[int, list[int]] = {}  # of each sidecar whose name recurs, by its first
    for number, name in enumerate(names):
        if is_junk(name):
            continue
        stem, extension = split_extension(name)
        if extension in roles.samples:
            samples.append(number)
            stems.append(stem)
            extensions.add(extension)
        elif extension in candidates:
            first = candidates[extension].setdefault(normalize("NFC", stem), number)
            if first != number and names[first] == name:
                copies.setdefault(first, [first]).append(number)
            elif first != number:
                others.append(number)
        elif extension not in roles.ignored:
            others.append(number)

    sidecars = {}
    for extension, by_stem in candidates.items():
        if by_stem:
            whole_names = (normalize("NFC", names[sample]) for sample in samples)
            found = [by_stem.get(n, by_stem.get(n.rpartition(".")[0])) for n in whole_names]
            unused = set(by_stem.values()).difference(found)
            others += (copy for first in unused for copy in copies.get(first, [first]))
            if len(unused) < len(by_stem):
                sidecars[extension] = found
    spare = {copy for own in copies.values() for copy in own}.difference(others)
    if copies:
        named = [names[sample] for sample in samples]
        sidecars = {kind: [*_own_copies(named, found, copies)] for kind, found in sidecars.items()}
        spare.difference_update(*sidecars.values())
    return Pairing(samples, sidecars, sorted(others), stems, extensions, len(spare))


def _own_copies(
    samples: list[str], firsts: list[int | None], copies: dict[int, list[int]]
) -> Iterator[int | None]:
    """Choose for each sample among the sidecars of one name.

    As many of each pair up in order. A lone sample takes the last, which unpacking would leave.
    Otherwise nothing tells whose each is.
    """
    total, seen = Counter(samples), Counter[str]()
    for name, first in zip(samples, firsts, strict=True):
        if first is None or first not in copies:
            yield first
        elif total[name] == len(copies[first]):
            yield copies[first][seen[name]]
        else:
            yield copies[first][-1] if total[name] == 1 else None
        seen[name] += 1
