"""Drafts a dataset whose samples are files: images, sound, video or documents."""

import glob
import os
from dataclasses import replace

from shardwright.cli.scaffold.choice import Choice, Chooser
from shardwright.cli.scaffold.classes import Classes, find_classes
from shardwright.cli.scaffold.draft import DatasetDraft, per_split, some
from shardwright.cli.scaffold.keys import find_candidates
from shardwright.cli.scaffold.labels import add_labels
from shardwright.cli.scaffold.layout import Selection, find_layout, select, selection_settings
from shardwright.cli.scaffold.manifests import from_manifest
from shardwright.cli.scaffold.pairs import Load, Namesakes, helpers_among
from shardwright.cli.scaffold.patterns import shared_start
from shardwright.cli.scaffold.split_column import other_splits, split_by_column
from shardwright.cli.scaffold.tables import join, named_in
from shardwright.cli.scaffold.tree import Tree
from shardwright.cli.scaffold.warnings import copies, unread_splits
from shardwright.util.media import CAPTION_EXTENSIONS, NOUNS, SAMPLE_EXTENSIONS, split_extension
from shardwright.util.naming import role_named
from shardwright.util.pairing import Roles, pair
from shardwright.util.words import counted, plural


def draft_media(tree: Tree, paths: list[str], medium: str, free: set[str]) -> DatasetDraft:
    """`free` holds the files that no dataset reads yet."""
    helpers = helpers_among(paths) if medium != "text" else {}
    drafter = _Drafter(tree, paths, medium, free, set(helpers))
    paired = {helpers.get(file) for file in drafter.loaded}
    if strays := [path for path, role in helpers.items() if role not in paired]:
        drafter = _Drafter(tree, paths, medium, free, helpers.keys() - strays)
        if len(strays) > len(paths) / 5:
            drafter.draft.warnings.append(
                f"Files like {strays[0]} are taken for samples, as no other has their names. If "
                "they go with the others, leave them out of `files`, and name them in `load`."
            )
    draft = drafter.finish()
    samples = drafter.draft.paths
    if not draft.has_splits:
        draft.warnings += unread_splits(samples, drafter.others)
    draft.warnings += copies(tree, samples)
    return draft


class _Drafter:
    def __init__(
        self, tree: Tree, paths: list[str], medium: str, free: set[str], helpers: set[str]
    ) -> None:
        self.tree, self.medium, self.media = tree, medium, paths
        self.draft = DatasetDraft({"format": tree.container(paths[0])}, [])
        self.layout = find_layout([p for p in paths if p not in helpers], self.draft.warnings)
        self.draft.paths = [path for own in self.layout.splits.values() for path in own]

        others = free.difference(paths)
        self.sidecars = self._sidecars(sorted(others))
        others = others.difference(*self.sidecars.values()) | helpers
        self.classes = find_classes(self.layout, False, [])
        self.selections = {split: self._select(split) for split in self.layout.splits}
        self.loads = self._loads(Namesakes(sorted(others), self.draft.paths))
        """By column and split."""
        self.loaded = {f for own in self.loads.values() for one in own.values() for f in one.files}
        self.others = sorted(others - self.loaded)

    def _sidecars(self, others: list[str]) -> dict[str, list[str]]:
        """The same-named files beside the samples, by extension: `json`, and one for captions."""
        kinds = ["json", *(CAPTION_EXTENSIONS if self.medium != "text" else ())]
        names = [*self.draft.paths, *(path for path in others if split_extension(path)[1] in kinds)]
        paired = pair(names, Roles(SAMPLE_EXTENSIONS[self.medium], kinds)).sidecars
        found = {kind: [names[n] for n in own if n is not None] for kind, own in paired.items()}
        captions = sorted(found.keys() - {"json"}, key=lambda kind: (len(found[kind]), kind))
        return {kind: found[kind] for kind in (*captions[-1:], "json") if kind in found}

    def _loads(self, namesakes: Namesakes) -> dict[str, dict[str, Load]]:
        loads: dict[str, dict[str, Load]] = {}
        for split, paths in self.layout.splits.items():
            skipped, tree = self.selections[split].skipped, self.tree
            own = (
                tree.member(p) if tree.archive_of(p) else p.split("/", skipped)[-1] for p in paths
            )
            named = None if self.layout.depth is None else split
            for column, load in namesakes.loads(dict(zip(paths, own, strict=True)), named).items():
                taken = column in (self.medium, "label") or (column == "caption" and self.sidecars)
                loads.setdefault(f"{column}_file" if taken else column, {})[split] = load
        return loads

    def _select(self, split: str) -> Selection:
        limit = self.classes[split].depth if split in self.classes else None
        return select(self.tree, self.layout.splits[split], self.layout.depth, limit, self.medium)

    def finish(self) -> DatasetDraft:
        draft, layout = self.draft, self.layout
        described = 2 * max(map(len, self.sidecars.values()), default=0) > len(draft.paths)
        others = [] if described else self.others
        candidates = find_candidates(self.tree, others, self.media, draft.warnings)
        self.classes = self._classes(bool(candidates), described)
        table = None
        if candidates:
            self.sidecars = {}  # a table makes the source ignore them
            names = {name for classes in self.classes.values() for name in classes.names}
            labelled = {path for split in self.classes for path in layout.splits[split]}
            table = Chooser(candidates, draft.paths, names, labelled).choose()
            plain = layout.depth is None and not self.classes and not self.loads
            if rows := from_manifest(self.tree, table, self.medium, plain):
                return rows

        selections = self.selections
        listed = (
            list(table.files) if table and layout.depth is None and len(table.files) > 1 else []
        )
        self._add_files(
            dict.fromkeys(["train", *listed], selections["train"]) if listed else selections
        )
        draft.counts = {split: len(paths) for split, paths in layout.splits.items()}
        if self.classes:
            add_labels(draft, self.classes, layout, selections, table)
        else:
            draft.notes.append("labels: none from the paths")
            if not (table or described) and len(set(map(os.path.dirname, draft.paths))) > len(
                selections
            ):
                draft.source["class_folders"] = False
        self._add_sidecars()
        self._add_loads()
        if table and listed:
            self._add_lists(table)
        elif table:
            self._add_table(table)
        return draft

    def _classes(self, has_table: bool, described: bool) -> dict[str, Classes]:
        """Folders of samples that have captions, or masks, are mostly where those came from."""
        found = find_classes(self.layout, has_table or described, self.draft.warnings)
        if not found:
            return found
        first, *others = found.values()
        places = any(c.isdigit() for name in first.names for c in name) or any(
            not other.names.keys() & first.names for other in others
        )
        if described or (self.loads and places):
            self.draft.warnings.append(first.not_taken())
            return {}
        return found

    def _add_files(self, selections: dict[str, Selection]) -> None:
        source, left_out = self.draft.source, self._left_out()
        loose = source["format"] == "folder"
        source |= selection_settings(selections, [] if loose else left_out)
        if loose and left_out:
            source["exclude"] = left_out
        if self.medium != "image":
            source["media"] = self.medium
        opened = len({self.tree.archive_of(path) or path for path in self.draft.paths})
        if (files := len(self.tree.on_disk(self.draft.paths))) > opened:
            self.draft.notes.append(f"the counts are those of {opened:,} of {files:,} archives")

    def _left_out(self) -> list[str]:
        """Globs for the files among the samples that are loaded, and no samples themselves."""
        patterns = set()
        for split, paths in self.layout.splits.items():
            top = shared_start([path.split("/")[:-1] for path in paths])
            for load in (own[split] for own in self.loads.values() if split in own):
                if (file := min(load.files).split("/"))[: len(top)] == top:
                    folders = map(glob.escape, filter(role_named, file[len(top) : -1]))
                    patterns.add(next(folders, "*" + glob.escape(load.template.rpartition("}")[2])))
        return sorted(patterns)

    def _add_sidecars(self) -> None:
        draft, noun = self.draft, NOUNS[self.medium]
        for extension, files in self.sidecars.items():
            draft.also_reads.update(files)
            what = "fields" if extension == "json" else "captions"
            draft.notes.append(f"{what}: from .{extension} files, for {plural(len(files), noun)}")
            if extension not in ("txt", "json"):
                draft.source["caption_extension"] = extension
            if len(files) < len(draft.paths):
                draft.nullable.add("caption")

    def _add_loads(self) -> None:
        draft = self.draft
        draft.also_reads |= self.loaded
        for column, own in self.loads.items():
            templates = {split: load.template for split, load in own.items()}
            draft.source.setdefault("load", {})[column] = per_split(templates, self.layout.splits)
            count = sum(len(self.layout.splits[split]) - own[split].missing for split in own)
            shown = some(dict.fromkeys(templates.values()))
            draft.notes.append(f"{column}: from {shown}, for {plural(count, NOUNS[self.medium])}")
            if count < len(draft.paths):
                draft.nullable.add(column)
        if missing := sum(load.missing for own in self.loads.values() for load in own.values()):
            draft.source["missing_files"] = "keep"
            gone = counted("{n} <file|files> for `load` <is|are> not there", missing)
            draft.warnings.append(f"{gone}. `missing_files: reject` leaves out such samples.")

    def _add_lists(self, table: Choice) -> None:
        """The tables alone tell which sample is in which split."""
        draft, paths = self.draft, self.draft.paths
        if named_in(self.tree, table, paths).max() > 1 and len(table.paths) > len(table.files):
            table = replace(table, files={split: own[:1] for split, own in table.files.items()})
            draft.warnings.append(
                f"The lists hold several divisions. {some(table.paths)} are used: see "
                "`table.files`."
            )
        if shared := int((named_in(self.tree, table, paths) > 1).sum()):
            draft.warnings.append(
                counted(
                    "{n} <sample is|samples are> in the lists of several splits: see "
                    "`table.files`.",
                    shared,
                )
            )
        draft.counts = join(self.tree, table, dict.fromkeys(table.files, paths), draft)
        draft.source["table"]["unmatched"] = "filter" if "train" in table.files else "rest"
        if "train" not in table.files:
            draft.counts = {
                "train": int((named_in(self.tree, table, paths) == 0).sum())
            } | draft.counts
            draft.nullable.update(table.lead.sheet.columns)
            draft.notes.append("`train` has the files that no list names")
        draft.notes.append(
            "each split takes the files in its list, and counts the rest as filtered"
        )

    def _add_table(self, table: Choice) -> None:
        draft, splits = self.draft, self.layout.splits
        matched = join(self.tree, table, splits, draft)
        if lacking := len(draft.paths) - sum(matched.values()):
            draft.source["table"]["unmatched"] = "keep"
            draft.nullable.update(table.lead.sheet.columns)
            whole_splits = all(matched[split] in (0, len(splits[split])) for split in splits)
            if not whole_splits or not any(matched.values()):
                without = counted("{n} <sample has|samples have> no row", lacking)
                draft.warnings.append(
                    f"{without}. `table.unmatched: filter` leaves out such samples."
                )
        if len(splits) > 1:
            draft.warnings += other_splits(table.lead, splits)
        elif "repeats" not in draft.source["table"]:
            files, key = self.tree.local(table.paths), table.lead.keys[0].column
            draft.counts = split_by_column(draft, table.lead.sheet, files, key) or draft.counts
