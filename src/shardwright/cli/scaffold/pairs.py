"""Finds the files that go with each sample by its name, such as masks, and templates for them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import compress, product
from string import digits

from shardwright.cli.scaffold.draft import spread
from shardwright.cli.scaffold.keys import MOST_NAMESAKES, TRIED
from shardwright.cli.scaffold.patterns import common_folder
from shardwright.util.media import MEDIA, TEXT_EXTENSIONS, medium_of, split_extension
from shardwright.util.naming import role_named, split_named, words
from shardwright.util.templates import OF_A_NAME, PLACEHOLDER, Template, without_ending

COMPARED = 2000
"""On so many samples, rival templates are compared."""
WHOLE = re.compile(r"(mix|mixture|image|img|input|source|audio|video|rgb)(?![a-z])", re.IGNORECASE)
"""Of the files in a sample's folder, the one that is the sample."""
WORD_END = re.compile(r"(?=[._ -])|(?<=\d)(?=[A-Za-z])")
LAST_WORD = re.compile(r"[._-][A-Za-z][A-Za-z0-9]*$")


@dataclass(frozen=True)
class Load:
    template: str
    files: set[str]
    missing: int
    kind: str = ""
    """What the files are: their role, medium or extension."""
    words: tuple[str, ...] = ()
    """The words of their paths that the samples' lack."""


def stem_of(path: str) -> str:
    return split_extension(os.path.basename(path))[0]


def propose_companions(paths: list[str]) -> Iterator[set[str]]:
    """Yield sets of media that may go with the others, and be no samples themselves."""
    top = common_folder(paths)
    files: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        files[os.path.dirname(path)].add(os.path.basename(path))
    names = {folder: os.path.relpath(folder or ".", top) for folder in files}
    roles = {folder: role_named(name) for folder, name in names.items()}
    by_role = defaultdict(set)
    for path in paths:
        by_role[roles[os.path.dirname(path)] or role_named(stem_of(path))].add(path)
    if not by_role.pop(None, None):
        return
    if by_role:
        yield _further_views(files, roles).union(*by_role.values())
        yield from by_role.values() if len(by_role) > 1 else ()
    elif len(files) == 2 and not any(map(split_named, names.values())):
        # Twins that differ in format. If one is lossless, that is the mask.
        first, second = sorted(
            files, key=lambda folder: (min(files[folder]).endswith("png"), folder)
        )
        one, other = files[first], files[second]
        if not one & other and set(map(stem_of, one)) == set(map(stem_of, other)):
            yield {os.path.join(second, name) for name in other}

    # A folder for each sample, as in `song/mixture.wav` and `song/vocals.wav`.
    counts = Counter(name for own in files.values() for name in own)
    wholes = sorted(name for name in counts if counts[name] == len(files) and WHOLE.match(name))
    are_shared = min(counts.values()) > 1 and not re.search(r"\d", "".join(map(stem_of, counts)))
    if wholes and are_shared and not split_named(os.path.basename(min(files))):
        yield {path for path in paths if os.path.basename(path) != wholes[0]}


def _further_views(files: dict[str, set[str]], roles: dict[str, str | None]) -> set[str]:
    """Where `A/`, `B/` and `label/` hold the same names, `B/` goes with `A/` as `label/` does."""
    alike: dict[tuple[str, frozenset[str]], list[str]] = defaultdict(list)
    for folder in sorted(f for f in files if not split_named(os.path.basename(f))):
        alike[os.path.dirname(folder), frozenset(map(stem_of, files[folder]))].append(folder)
    return {
        os.path.join(folder, name)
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
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            extension, name = split_extension(path)[1], os.path.basename(path)
            if medium_of(extension) or extension in (*TEXT_EXTENSIONS, "npy"):
                self._by_folder[os.path.dirname(path)].append(path)
                for cut in WORD_END.finditer(name):
                    self._by_start[name[: cut.start()]].append(path)

    def loads(self, names: dict[str, str], split: str | None) -> list[Load]:
        """`names` maps the path of each sample of a split to its name in the source."""
        votes = defaultdict[tuple[str, tuple[str, ...]], Counter[str]](Counter)
        for path, other, ending in self._candidates(list(names), split):
            ways = _templates(path, names[path], os.path.dirname(other), ending)
            votes[_described(path, other, ending.rpartition("}")[2])].update(ways)
        few, winners = dict(spread(list(names.items()), COMPARED)), []
        for (kind, told), texts in sorted(votes.items()):
            rivals = (self._tried(text, few) for text, _ in texts.most_common(4))
            best = min(rivals, key=lambda load: load.missing)
            if best.files:
                winners.append(replace(self._tried(best.template, names), kind=kind, words=told))
        found = []
        for load in sorted(winners, key=lambda load: load.missing):
            enough = len(load.files) >= max(2, len(names) / 20) or not load.missing
            if enough and load.files <= self._left:
                self._left -= load.files
                found.append(load)
        return found

    def _candidates(self, paths: list[str], split: str | None) -> Iterator[tuple[str, str, str]]:
        """Yield some samples, each with a file that may go with it and a template for its name."""
        for tail, path in product(_shared_tails(paths), spread(paths, TRIED)):
            stem = without_ending(stem_of(path), tail)
            start = f"{{stem%{tail}}}" if tail else "{stem}"
            for other in self._by_start.get(stem, ())[:MOST_NAMESAKES]:
                is_anothers = self._groups.intersection(other.split("/")) - set(path.split("/"))
                fits = not split or split_named(os.path.dirname(other)) in (split, None)
                if fits and not is_anothers:
                    yield path, other, start + os.path.basename(other).removeprefix(stem)
        if len(paths) > 1 and len(set(map(os.path.basename, paths))) == 1:  # a folder for each
            for path in spread(paths, TRIED):
                for other in self._by_folder[os.path.dirname(path)][:MOST_NAMESAKES]:
                    yield path, other, os.path.basename(other)

    def _tried(self, text: str, names: dict[str, str]) -> Load:
        nothing, asked = Load(text, set(), len(names)), {m[1] for m in PLACEHOLDER.finditer(text)}
        if not asked or not asked <= OF_A_NAME.keys():  # as with braces in a folder's own name
            return nothing
        template = Template(text)
        values = ({part: OF_A_NAME[part](n) for part in template.columns} for n in names.values())
        files = (template.folder + template.fill(own) for own in values)
        found = [file for file in files if file in self._left]
        for_takes = "*}" in text and not medium_of(template.extension)
        is_shared = len(set(found)) < len(found) and not for_takes
        return nothing if is_shared else Load(text, set(found), len(names) - len(found))


def by_column(loads: dict[str, list[Load]]) -> dict[str, dict[str, Load]]:
    """Name the loads of each split. Words that only some splits have do not count."""
    columns: dict[str, dict[str, Load]] = defaultdict(dict)
    for split, own in loads.items():
        for load in own:
            alike = [[o for o in others if o.kind == load.kind] for others in loads.values()]
            told = [{word for other in others for word in other.words} for others in alike]
            shared = set.intersection(*compress(told, alike))
            name = "_".join(word for word in load.words if word in shared) or load.kind
            is_telling = role_named(load.kind) or (load.kind in MEDIA and "{stem" in load.template)
            if is_telling and max(map(len, alike)) == 1:
                name = load.kind
            while split in columns[name]:
                name += "_" + "_".join(load.words)
            columns[name][split] = load
    return columns


def _shared_tails(paths: list[str]) -> list[str]:
    """What to try the samples' names without: a last word that all have, as `_sat` where their
    masks have `_mask`, or one that numbers the takes, as `_mic1` and `_mic2`."""
    tails = {found[0] if (found := LAST_WORD.search(stem_of(path))) else "" for path in paths}
    if len(tails) == 1:
        return [min(tails) if len(paths) > 1 else ""]
    bare = {tail.rstrip(digits) for tail in tails}
    return ["", f"{min(bare)}*"] if len(bare) == 1 and 2 * len(tails) <= len(paths) else [""]


def _described(path: str, other: str, rest: str) -> tuple[str, tuple[str, ...]]:
    """The `kind` and `words` of a file that goes with a sample. `rest` follows the shared stem."""
    folders = [part for part in other.split("/")[:-1] if part not in path.split("/")]
    rest, extension = split_extension(rest)
    told = dict.fromkeys(
        word for word in words(" ".join([*folders[:1], rest])) if not split_named(word)
    )
    return role_named(" ".join([*folders, rest])) or medium_of(extension) or extension, tuple(told)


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
