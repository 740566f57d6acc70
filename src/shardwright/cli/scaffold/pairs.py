"""Finds the files that go with each sample by its name, such as masks, and templates for them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product
from string import digits

from shardwright.cli.scaffold.draft import spread
from shardwright.cli.scaffold.patterns import common_folder
from shardwright.util.media import TEXT_EXTENSIONS, medium_of, split_extension
from shardwright.util.naming import role_named, split_named, words
from shardwright.util.templates import OF_A_NAME, Template, without_ending

TRIED, MOST_NAMESAKES = 32, 50
"""So many samples of a split suggest templates, each by so many files."""
COMPARED = 2000
"""On so many, rival templates are compared."""
WORD_END = re.compile(r"(?=[._ -])|(?<=\d)(?=[A-Za-z])")
LAST_WORD = re.compile(r"[._-][A-Za-z][A-Za-z0-9]*$")


@dataclass(frozen=True)
class Load:
    template: str
    files: set[str]
    missing: int


def stem_of(path: str) -> str:
    return split_extension(os.path.basename(path))[0]


def helpers_among(paths: list[str]) -> dict[str, str]:
    """The media that may be no samples themselves, each with the word that suggests so."""
    top = common_folder(paths)
    files: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        files[os.path.dirname(path)].add(os.path.basename(path))
    roles = {folder: role_named(os.path.relpath(folder or ".", top)) for folder in files}
    found = {path: roles[os.path.dirname(path)] or role_named(stem_of(path)) for path in paths}
    if helpers := {path: role for path, role in found.items() if role}:
        return helpers | _further_views(files, roles) if len(helpers) < len(paths) else {}
    if len(files) != 2 or any(split_named(os.path.relpath(f or ".", top)) for f in files):
        return {}
    # Twins that differ in format. If one is lossless, that is the mask.
    first, second = sorted(files, key=lambda folder: (min(files[folder]).endswith("png"), folder))
    one, other = files[first], files[second]
    twins = not one & other and set(map(stem_of, one)) == set(map(stem_of, other))
    return {os.path.join(second, name): "" for name in other if twins}


def _further_views(files: dict[str, set[str]], roles: dict[str, str | None]) -> dict[str, str]:
    """Where `A/`, `B/` and `label/` hold the same names, `B/` goes with `A/` as `label/` does."""
    alike: dict[tuple[str, frozenset[str]], list[str]] = defaultdict(list)
    for folder in sorted(f for f in files if not split_named(os.path.basename(f))):
        alike[os.path.dirname(folder), frozenset(map(stem_of, files[folder]))].append(folder)
    return {
        os.path.join(folder, name): ""
        for own in alike.values()
        if any(map(roles.get, own))
        for folder in [plain for plain in own if not roles[plain]][1:]
        for name in files[folder]
    }


class Namesakes:
    """The files that could be loaded. Each goes to one column of one split."""

    def __init__(self, paths: Collection[str], samples: list[str]) -> None:
        self._left = set(paths)
        folders = [set(folder.split("/")) for folder in set(map(os.path.dirname, samples))]
        self._groups = set.union(*folders) - set.intersection(*folders)
        """The names of folders that tell samples apart. A file in one belongs to those in it."""
        self._by_start: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            extension, name = split_extension(path)[1], os.path.basename(path)
            if medium_of(extension) or extension in (*TEXT_EXTENSIONS, "npy"):
                for cut in WORD_END.finditer(name):
                    self._by_start[name[: cut.start()]].append(path)

    def loads(self, names: dict[str, str], split: str | None) -> dict[str, Load]:
        """By column. `names` maps the path of each sample of a split to its name in the source."""
        paths, guesses = list(names), defaultdict[tuple[str, str], Counter[str]](Counter)
        for tail, path in product(_shared_tails(paths), spread(paths, TRIED)):
            stem = without_ending(stem_of(path), tail)
            for other in self._by_start.get(stem, ())[:MOST_NAMESAKES]:
                is_anothers = self._groups.intersection(other.split("/")) - set(path.split("/"))
                if not is_anothers and (
                    not split or split_named(os.path.dirname(other)) in (split, None)
                ):
                    rest = os.path.basename(other).removeprefix(stem)
                    ending = f"{{stem%{tail}}}{rest}" if tail else f"{{stem}}{rest}"
                    ways = _templates(path, names[path], os.path.dirname(other), ending)
                    guesses[_column_names(path, other, rest)].update(ways)
        few, best = dict(spread(list(names.items()), COMPARED)), {}
        for kind, texts in sorted(guesses.items()):
            rivals = (self._tried(text, few) for text, _ in texts.most_common(4))
            if (winner := min(rivals, key=_missing)).files:
                best[kind] = self._tried(winner.template, names)
        found = []
        for kind, load in sorted(best.items(), key=lambda item: item[1].missing):
            enough = len(load.files) >= max(2, len(paths) / 20) or not load.missing
            if enough and load.files <= self._left:
                self._left -= load.files
                found.append((*kind, load))
        shorts = Counter(short for short, _, _ in found)
        return {short if shorts[short] == 1 else long: load for short, long, load in found}

    def _tried(self, text: str, names: dict[str, str]) -> Load:
        template, nothing = Template(text), Load(text, set(), len(names))
        if not OF_A_NAME.keys() >= set(template.columns):  # braces in a folder's own name
            return nothing
        values = ({part: OF_A_NAME[part](n) for part in template.columns} for n in names.values())
        files = (template.folder + template.fill(own) for own in values)
        found = [file for file in files if file in self._left]
        for_takes = "*}" in text and not medium_of(template.extension)
        is_shared = len(set(found)) < len(found) and not for_takes
        return nothing if is_shared else Load(text, set(found), len(names) - len(found))


def _missing(load: Load) -> int:
    return load.missing


def _shared_tails(paths: list[str]) -> list[str]:
    """What to try the samples' names without: a last word that all have, as `_sat` where their
    masks have `_mask`, or one that numbers the takes, as `_mic1` and `_mic2`."""
    tails = {found[0] if (found := LAST_WORD.search(stem_of(path))) else "" for path in paths}
    if len(tails) == 1:
        return [min(tails) if len(paths) > 1 else ""]
    bare = {tail.rstrip(digits) for tail in tails}
    return ["", f"{min(bare)}*"] if len(bare) == 1 and 2 * len(tails) <= len(paths) else [""]


def _column_names(path: str, other: str, rest: str) -> tuple[str, str]:
    """A short one, and one that tells it from others. `rest` follows the stem in `other`."""
    own = set(path.split("/"))
    folders = [part for part in other.split("/")[:-1] if part not in own]
    rest, extension = split_extension(rest)
    told = dict.fromkeys(words(" ".join([*folders[:1], rest])))
    long = "_".join(word for word in told if not split_named(word)) or extension
    return role_named(" ".join([*folders, rest])) or medium_of(extension) or long, long


def _templates(path: str, name: str, there: str, ending: str) -> Iterator[str]:
    """Those that lead from this sample to a file in the folder `there`, the plainest first."""

    def below(way: str, folder: str, placeholder: str) -> str | None:
        fits = folder and f"/{way}".endswith(f"/{folder}")
        return f"{way.removesuffix(folder)}{placeholder}/{ending}" if fits else None

    folder, last = os.path.dirname(name), os.path.basename(os.path.dirname(name))
    if mirrored := below(there, folder, "{folder}") or below(there, last, "{folder.name}"):
        yield mirrored
    yield os.path.join(there, ending)
    if folder:
        way = os.path.relpath(there or ".", os.path.dirname(path))
        onward = below(way, last, "{folder.name}") or f"{way}/{ending}"
        yield f"{path.removesuffix(name)}{{folder}}/{onward}"
