"""Drafts a dataset of images, sound, video or documents."""

import filecmp
import glob
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

from shardwright.cli.scaffold.classes import find_classes, levels, tells_nothing
from shardwright.cli.scaffold.draft import Draft, per_split, some, spread
from shardwright.cli.scaffold.joins import Joiner, Paths
from shardwright.cli.scaffold.manifests import from_manifest, uncut
from shardwright.cli.scaffold.pairs import Load, Namesakes, by_column, propose_companions, stem_of
from shardwright.cli.scaffold.patterns import common_folder, shared_start
from shardwright.cli.scaffold.selection import select, selection_settings
from shardwright.cli.scaffold.splits import by_folder, lost_splits
from shardwright.cli.scaffold.tables import Table, find_sheets, propose_tables
from shardwright.cli.scaffold.tree import Tree
from shardwright.util.media import CAPTION_EXTENSIONS, NOUNS, SAMPLE_EXTENSIONS, split_extension
from shardwright.util.naming import role_named
from shardwright.util.pairing import Roles, pair
from shardwright.util.words import counted, plural


def draft_media(tree: Tree, media: list[str], medium: str, free: set[str]) -> Draft:
    """Take the reading of the `media` that explains the most. No dataset reads the `free` files."""
    proposals = [*(propose_companions(media) if medium != "text" else ()), set[str]()]
    rivals = (Samples(tree, media, medium, companions, free) for companions in proposals)
    samples = max(rivals, key=lambda own: (len(own.loaded.intersection(media)), len(own.paths)))

    checks: list[str] = []
    others = sorted(free.difference(media, samples.loaded, *samples.sidecars.values()))
    sheets = find_sheets(tree, others, media, checks)
    classes = {name for own in samples.classes.values() for name in own.names}
    proposed = propose_tables(tree, sheets, common_folder(media), classes)
    # A table would make the source ignore the fields in the samples' own JSON files.
    tables = [] if samples.have("json") else proposed

    readings = [samples.as_files(tables)]
    plain = samples.depth is None and not samples.classes and not samples.loads
    for table in [table for table in tables if table.lead.keys][:3]:
        if manifest := from_manifest(table, tables, media, medium, plain):
            # The first wins a tie.
            readings.insert(len(readings) if table.lead.keys[0].may_be_chance else -1, manifest)
    for reading in readings:
        reading.by_columns()
    joiner = max(readings, key=lambda reading: reading.draft.explained)

    joiner.find_split_column()
    joiner.check_unused(proposed)
    draft = joiner.draft
    unread = [path for path in others if path not in draft.also_reads]
    draft.checks += [*checks, *uncut(joiner, medium), *lost_splits(draft, samples.paths, unread)]
    draft.checks += _namesakes(tree, samples.paths, next(iter(samples.splits.values())))
    return draft


class Samples:
    """One reading of which files are the samples, with all that their paths tell."""

    def __init__(
        self, tree: Tree, media: list[str], medium: str, companions: set[str], free: set[str]
    ) -> None:
        self.tree, self.medium, self.checks = tree, medium, list[str]()
        self.splits, self.depth = by_folder([p for p in media if p not in companions], self.checks)
        self.paths = [path for own in self.splits.values() for path in own]
        self.classes = find_classes(self.splits, self.depth, described=False)
        self.selections = {}
        for split, paths in self.splits.items():
            limit = self.classes[split].depth if split in self.classes else None
            self.selections[split] = select(tree, paths, self.depth, limit, medium)
        others = free.difference(media)
        self.sidecars = self._sidecars(sorted(others))
        self.loads = self._loads(others.difference(*self.sidecars.values()) | companions)
        self.loaded = {
            f for own in self.loads.values() for load in own.values() for f in load.files
        }
        strays = [path for path in self.paths if role_named(os.path.dirname(path))]
        if len(self.paths) > len(strays) > len(self.paths) / 5:
            self.checks.append(
                f"Files like {strays[0]} are taken for samples, as no other has their names. If "
                "they go with the others, leave them out of `files`, and name them in `load`."
            )

    def have(self, *extensions: str) -> bool:
        """Whether most samples have a sidecar file of one of these kinds."""
        return any(2 * len(self.sidecars.get(kind, ())) > len(self.paths) for kind in extensions)

    def _sidecars(self, others: list[str]) -> Paths:
        """The same-named files beside the samples, by extension: `json`, and one for captions."""
        kinds = ["json", *(CAPTION_EXTENSIONS if self.medium != "text" else ())]
        names = [*self.paths, *(path for path in others if split_extension(path)[1] in kinds)]
        paired = pair(names, Roles(SAMPLE_EXTENSIONS[self.medium], kinds)).sidecars
        found = {kind: [names[n] for n in own if n is not None] for kind, own in paired.items()}
        captions = sorted(found.keys() - {"json"}, key=lambda kind: (len(found[kind]), kind))
        return {kind: found[kind] for kind in (*captions[-1:], "json") if kind in found}

    def _loads(self, files: set[str]) -> dict[str, dict[str, Load]]:
        """The templates that reach some of these files, by column and split."""
        namesakes, tree, found = Namesakes(sorted(files), self.paths), self.tree, {}
        for split, paths in self.splits.items():
            skipped = self.selections[split].skipped
            names = {
                p: tree.member(p) if tree.archive_of(p) else p.split("/", skipped)[-1]
                for p in paths
            }
            found[split] = namesakes.loads(names, None if self.depth is None else split)
        taken = (self.medium, "label", "caption" if self.sidecars else "")
        return {f"{n}_file" if n in taken else n: own for n, own in by_column(found).items()}

    def as_files(self, proposed: list[Table]) -> Joiner:
        """Draft the reading in which each file is a sample, and join the tables that name them."""
        draft = Draft({"format": self.tree.container(self.paths[0])}, self.paths)
        draft.checks += self.checks
        tables = [
            table for table in proposed if table.lead.keys and not table.lead.keys[0].needs_rows
        ]
        lists = next((table for table in tables if self._are_lists(table)), None)
        self._add_files(draft, ["train", *lists.files] if lists else [])
        unlabelled, classes = self._add_labels(draft, bool(tables))
        loads = self.loads
        if tables:  # they make the source ignore sidecar files, so captions are loaded
            captions = {p for kind, own in self.sidecars.items() if kind != "json" for p in own}
            loads = loads | dict(zip(["caption"], self._loads(captions).values(), strict=False))
        else:
            self._add_sidecars(draft)
        self._add_loads(draft, loads)

        joiner = Joiner(draft, proposed, [self.medium, "label" if classes else ""])
        splits = joiner.by_lists(lists, self.paths) if lists else self.splits
        draft.counts = {split: len(paths) for split, paths in splits.items()}
        for table in tables:
            if table in joiner.left:
                gives_labels = unlabelled.intersection(table.lead.keys[0].found.values())
                labelled = joiner.by_paths(table, splits, classes if gives_labels else ())
                unlabelled.difference_update(labelled)
        hint = "To leave them out, set `where: label IS NOT NULL`."
        draft.lacks(len(unlabelled) if classes else 0, "label", ["label"], hint)
        return joiner

    def _are_lists(self, table: Table) -> bool:
        """Whether the table's files alone tell which sample is in which split."""
        named = len(table.lead.keys[0].found)
        is_held_out = len(table.lead.columns) == 1 and table.files.keys() & {"validation", "test"}
        return self.depth is None and bool(
            len(table.files) > 1 or (is_held_out and 2 * named <= len(self.paths))
        )

    def _add_files(self, draft: Draft, listed: list[str]) -> None:
        left_out = set()  # the loaded files that lie among the samples
        for split, paths in self.splits.items():
            top = shared_start([path.split("/")[:-1] for path in paths])
            for load in (own[split] for own in self.loads.values() if split in own):
                file, ending = min(load.files).split("/"), load.template.rpartition("}")[2]
                name = glob.escape(file[-1]) if "/" in ending else f"*{glob.escape(ending)}"
                if file[: len(top)] == top:
                    left_out.add(
                        next(map(glob.escape, filter(role_named, file[len(top) : -1])), name)
                    )
        selections = dict.fromkeys(listed, self.selections["train"]) or self.selections
        loose = draft.source["format"] == "folder"
        draft.source |= selection_settings(selections, [] if loose else sorted(left_out))
        if loose and left_out:
            draft.source["exclude"] = sorted(left_out)
        if self.medium != "image":
            draft.source["media"] = self.medium
        opened = len({self.tree.archive_of(path) or path for path in self.paths})
        if (files := len(self.tree.on_disk(self.paths))) > opened:
            draft.notes.append(f"the counts are those of {opened:,} of {files:,} archives")

    def _add_labels(self, draft: Draft, has_table: bool) -> tuple[set[str], list[str]]:
        """Set `from_path`. Return the samples that it gives no label, and the classes."""
        described, first = self.have(*self.sidecars), next(iter(self.splits))
        found = find_classes(self.splits, self.depth, has_table or described)
        names = sorted({name for own in found.values() for name in own.names})
        lead = next(iter(found.values()), None)
        differ = lead and any(not own.names.keys() & lead.names for own in found.values())
        # The folders of samples that have captions or masks are mostly where those came from.
        if described or (self.loads and (differ or any(map(str.isdigit, "".join(names))))):
            found, lead = {}, None
        for level in levels(self.splits[first], self.depth):
            is_open = level != found.get(first) and not tells_nothing(level.names)
            if is_open and 1 < len(level.names) < len(self.splits[first]):
                draft.checks.append(
                    f"{some(sorted(level.names))} are not taken for classes. If they are, set "
                    f'`from_path: "{level.pattern(self.selections[first].skipped)}"`.'
                )
        if not lead:
            draft.notes.append("labels: none from the paths")
            folders = set(map(os.path.dirname, self.paths))
            if not (has_table or described) and len(folders) > len(self.splits):
                draft.source["class_folders"] = False
            return set(), []

        patterns = {
            split: own.pattern(self.selections[split].skipped) for split, own in found.items()
        }
        draft.source["from_path"] = per_split(patterns, self.splits)
        lacking = [split for split in self.splits if split not in found]
        draft.notes.append(
            counted("labels: {n} <class|classes>", len(names))
            + f" ({some(names)}), from the {'file names' if lead.depth is None else 'folders'}"
            + (f"; the paths have none in {some(lacking)}" if lacking else "")
        )
        if all(map(str.isdecimal, names)) and len(set(map(int, names))) == len(names):
            draft.source["classes"] = "numeric"
            draft.checks.append(
                "Each label is its folder's number. `classes: sorted` counts in order of name, as "
                "torchvision does."
            )
        if lead.depth is None or differ:
            why = "start the files' names" if lead.depth is None else "differ from split to split"
            draft.checks.append(
                f"{some(names)} {why}. If those are no classes, remove `from_path`."
            )
        unlabelled = {path for split in lacking for path in self.splits[split]}
        for split, own in found.items():
            if own.depth is not None:
                unlabelled.update(p for p in self.splits[split] if p.count("/") <= own.depth)
        return unlabelled, names

    def _add_sidecars(self, draft: Draft) -> None:
        for extension, files in self.sidecars.items():
            draft.also_reads.update(files)
            draft.explained += len(files)
            what = "fields" if extension == "json" else "captions"
            count = plural(len(files), NOUNS[self.medium])
            draft.notes.append(f"{what}: from .{extension} files, for {count}")
            if extension not in ("txt", "json"):
                draft.source["caption_extension"] = extension
            hint = "They are kept, unless `where` leaves them out."
            draft.lacks(len(self.paths) - len(files), f".{extension} file", ["caption"], hint)

    def _add_loads(self, draft: Draft, loads: dict[str, dict[str, Load]]) -> None:
        for column, own in loads.items():
            templates = {split: load.template for split, load in own.items()}
            draft.source.setdefault("load", {})[column] = per_split(templates, self.splits)
            draft.also_reads.update(*(load.files for load in own.values()))
            count = sum(len(self.splits[split]) - load.missing for split, load in own.items())
            draft.explained += count
            shown = some(dict.fromkeys(templates.values()))
            draft.notes.append(f"{column}: from {shown}, for {plural(count, NOUNS[self.medium])}")
            hint = "They get a null."
            if any(load.missing for load in own.values()):
                draft.source["missing_files"] = "keep"
                hint = "`missing_files: reject` leaves out such samples."
            draft.lacks(len(self.paths) - count, f"`{column}`", [column], hint)


def _namesakes(tree: Tree, samples: list[str], first_split: list[str]) -> Iterator[str]:
    """Name folders that hold files of the same names, which may be copies or belong together."""
    by_name: dict[str, list[str]] = defaultdict(list)
    for path in samples:
        by_name[os.path.basename(path)].append(path)
    repeated = [own for own in by_name.values() if len(own) > 1]
    tried = [
        spread(own, 6) for own in spread(repeated, 6) if 2 * sum(map(len, repeated)) >= len(samples)
    ]
    local = tree.local(path for own in tried for path in own)
    for one, other in (two for own in tried for two in combinations(filter(local.get, own), 2)):
        with suppress(OSError):
            if filecmp.cmp(local[one], local[other], shallow=False):
                yield (
                    f"{one} and {other} are the same file. If one folder is a copy of another, run "
                    "`init` on just one, or set `dedup: content`."
                )
                return
    stems = Counter(map(stem_of, first_split))
    folders = sorted(set(map(os.path.dirname, first_split)))
    if (
        set(stems.values()) == {len(folders)}
        and min(len(folders), len(stems)) > 1
        and (len(folders) < 5 or len(stems) <= 10)
    ):
        yield (
            f"{some(folders)} hold files of the same names ({some(stems)}). If those belong "
            "together, let `files` name one of each set, and `load` the others."
        )
