"""Finds the files that go with each sample by its name, such as masks, and templates for them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, product
from string import digits

from shardwright.cli.scaffold.keys import MOST_NAMESAKES
from shardwright.cli.scaffold.paths import common_folder, folders_of, spread, stem_of
from shardwright.cli.scaffold.templates import TRIED, best_template, likeliest, reached
from shardwright.util.media import MEDIA, TEXT_EXTENSIONS, medium_of, split_extension
from shardwright.util.naming import role_named, split_named, words
from shardwright.util.templates import OF_A_NAME, without_ending

COMPARED = 2000
"""On so many samples, rival templates are compared."""
WHOLE = re.compile(r"(mix|mixture|image|img|input|source|audio|video|rgb)(?![a-z])", re.IGNORECASE)
"""Of the files in a sample's folder, the one that is the sample."""
WORD_END = re.compile(r"(?=[._ -])|(?<=\d)(?=[A-Za-z])")
LAST_WORD = re.compile(r"[._-][A-Za-z][A-Za-z0-9]*$")

Names = dict[str, str]
"""The name that the source gives each sample of a split, by its path."""


@dataclass(frozen=True)
class Load:
    template: str
    files: list[str]
    """One for each sample that has one."""
    kind: str
    """What the files are: their role, medium or extension."""
    words: tuple[str, ...]
    """The words of their paths that the samples' lack."""


def propose_loaded(media: list[str]) -> Iterator[set[str]]:
    """Yield sets of media that may go with the others, and be no samples themselves."""
    top, files = common_folder(media), defaultdict[str, set[str]](set)
    for path in media:
        files[os.path.dirname(path)].add(os.path.basename(path))
    below = {folder: os.path.relpath(folder or ".", top) for folder in files}
    roles = {folder: role_named(name) for folder, name in below.items()}
    by_role = defaultdict(set)
    for path in media:
        by_role[roles[os.path.dirname(path)] or role_named(stem_of(path))].add(path)
    if not by_role.pop(None, None):
        return

    # Of folders with the same stems, the first has the samples if another has a role, as in `A/`,
    # `B/` and `label/`. So it has if two differ in format: the lossless one has the masks.
    twins = defaultdict(list)
    for folder in sorted(f for f in files if not split_named(os.path.basename(f))):
        place = os.path.dirname(folder) if len(files) > 2 else split_named(below[folder])
        twins[place, frozenset(map(stem_of, files[folder]))].append(folder)
    views = set()
    for own in twins.values():
        differ = len(own) == len(files) == 2 and not files[own[0]] & files[own[1]]
        if differ or any(map(roles.get, own)):
            plain = [folder for folder in own if not roles[folder]]
            views.update(sorted(plain, key=lambda f: differ and min(files[f]).endswith("png"))[1:])
    if by_role or views:
        yield {path for path in media if os.path.dirname(path) in views}.union(*by_role.values())
    yield from by_role.values() if len(by_role) > 1 else ()

    # A folder for each sample, as in `song/mixture.wav` and `song/vocals.wav`.
    counts = Counter(name for own in files.values() for name in own)
    wholes = sorted(name for name in counts if counts[name] == len(files) and WHOLE.match(name))
    are_shared = min(counts.values()) > 1 and not re.search(r"\d", "".join(map(stem_of, counts)))
    if wholes and are_shared and not split_named(os.path.basename(min(files))):
        yield {path for path in media if os.path.basename(path) != wholes[0]}


def find_loads(samples: dict[str, Names], files: Collection[str]) -> dict[str, dict[str, Load]]:
    """The templates that reach some of the files, by column and split. Each file serves one."""
    index, left = _Namesakes(sorted(files), samples), set(files)
    loads = {}
    for split, names in samples.items():
        proposals = defaultdict[tuple[str, tuple[str, ...]], list[str]](list)
        for path, other, ending in index.candidates(list(names), split if len(samples) > 1 else ""):
            ways = _templates(path, names[path], os.path.dirname(other), ending)
            proposals[_described(path, other, ending.rpartition("}")[2])] += ways
        few, rivals = list(_rows(spread(list(names.values()), COMPARED))), []
        for (kind, told), texts in sorted(proposals.items()):
            if text := best_template(likeliest(texts, OF_A_NAME), few, left, least=1):
                rivals.append(Load(text, reached(text, _rows(names.values()), left), kind, told))
        loads[split] = list[Load]()
        for load in sorted(rivals, key=lambda load: -len(load.files)):
            own = set(load.files)
            enough = len(own) >= max(2, len(names) / 20) or len(load.files) == len(names)
            for_takes = "*}" in load.template and not medium_of(split_extension(load.template)[1])
            if enough and own <= left and (len(own) == len(load.files) or for_takes):
                left -= own
                loads[split].append(load)
    return _by_column(loads)


def _rows(names: Iterable[str]) -> Iterator[dict[str, str]]:
    return ({part: of(name) for part, of in OF_A_NAME.items()} for name in names)


class _Namesakes:
    """The files that could be loaded, by each start of their names and by their folders."""

    def __init__(self, files: list[str], samples: dict[str, Names]) -> None:
        folders = [set(f.split("/")) for names in samples.values() for f in folders_of(names)]
        self._groups = set.union(*folders) - set.intersection(*folders)
        """The names of folders that tell samples apart. A file in one belongs to those in it."""
        self._by_start: dict[str, list[str]] = defaultdict(list)
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        for path in files:
            extension, name = split_extension(path)[1], os.path.basename(path)
            if medium_of(extension) or extension in (*TEXT_EXTENSIONS, "npy"):
                self._by_folder[os.path.dirname(path)].append(path)
                for cut in WORD_END.finditer(name):
                    self._by_start[name[: cut.start()]].append(path)

    def candidates(self, paths: list[str], split: str) -> Iterator[tuple[str, str, str]]:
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


def _shared_tails(paths: list[str]) -> list[str]:
    """What to try the samples' names without: a last word that all have, as `_sat` where their
    masks have `_mask`, or one that numbers the takes, as `_mic1` and `_mic2`."""
    tails = {"".join(LAST_WORD.findall(stem_of(path))) for path in paths}
    if len(tails) == 1:
        return [min(tails) if len(paths) > 1 else ""]
    bare = {tail.rstrip(digits) for tail in tails}
    return ["", f"{min(bare)}*"] if len(bare) == 1 and 2 * len(tails) <= len(paths) else [""]


def _templates(path: str, name: str, there: str, ending: str) -> Iterator[str]:
    """Yield those that lead from a sample to a file in the folder `there`, the plainest first."""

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


def _described(path: str, other: str, rest: str) -> tuple[str, tuple[str, ...]]:
    """The `kind` and `words` of a file that goes with a sample. `rest` follows the shared stem."""
    folders = [part for part in other.split("/")[:-1] if part not in path.split("/")]
    rest, extension = split_extension(rest)
    told = (word for word in words(" ".join([*folders[:1], rest])) if not split_named(word))
    kind = role_named(" ".join([*folders, rest])) or medium_of(extension) or extension
    return kind, tuple(dict.fromkeys(told))


def _by_column(loads: dict[str, list[Load]]) -> dict[str, dict[str, Load]]:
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
