"""Proposes that files are the samples: images, sound, video or documents."""

import glob
from itertools import chain

from shardwright.cli.scaffold.classes import find_classes, levels, tells_nothing
from shardwright.cli.scaffold.joins import join_by_path, join_lists
from shardwright.cli.scaffold.loads import Load, find_loads
from shardwright.cli.scaffold.paths import BySplit, folders_of, per_split, shared_start, some
from shardwright.cli.scaffold.reading import Reading
from shardwright.cli.scaffold.selection import Selection, select, selection_settings
from shardwright.cli.scaffold.splits import split_folders
from shardwright.cli.scaffold.tables import Table
from shardwright.cli.scaffold.tree import Tree
from shardwright.util.media import CAPTION_EXTENSIONS, SAMPLE_EXTENSIONS, split_extension
from shardwright.util.naming import role_named
from shardwright.util.pairing import Roles, pair


class Samples:
    """One choice of which media are the samples, with all that their paths tell."""

    def __init__(
        self, tree: Tree, media: list[str], medium: str, loaded: set[str], others: set[str]
    ) -> None:
        """The `loaded` media are no samples. The `others` are files that no dataset reads."""
        self.tree, self.medium = tree, medium
        self.splits, self.depth = split_folders([path for path in media if path not in loaded])
        self.paths = list(chain(*self.splits.values()))
        self.classes = find_classes(self.splits, self.depth, described=False)
        self.selections = {split: self._select(split) for split in self.splits}
        self.sidecars = self._sidecars(sorted(others))
        self.loads = self._loads(others.difference(*self.sidecars.values()) | loaded)
        self.loaded = set(chain(*(f.files for own in self.loads.values() for f in own.values())))

    def have(self, *extensions: str) -> bool:
        """Whether most samples have a sidecar file of one of these kinds."""
        return any(2 * len(self.sidecars.get(kind, ())) > len(self.paths) for kind in extensions)

    def _select(self, split: str) -> Selection:
        paths, classes = self.splits[split], self.classes.get(split)
        kept = classes.depth if classes and classes.depth is not None else paths[0].count("/")
        return select(self.tree, paths, self.medium, -1 if self.depth is None else self.depth, kept)

    def _sidecars(self, others: list[str]) -> BySplit:
        """The same-named files beside the samples, by extension: `json`, and one for captions."""
        kinds = ["json", *(CAPTION_EXTENSIONS if self.medium != "text" else ())]
        names = [*self.paths, *(path for path in others if split_extension(path)[1] in kinds)]
        paired = pair(names, Roles(SAMPLE_EXTENSIONS[self.medium], kinds)).sidecars
        found = {kind: [names[n] for n in own if n is not None] for kind, own in paired.items()}
        captions = sorted(found.keys() - {"json"}, key=lambda kind: (len(found[kind]), kind))
        return {kind: found[kind] for kind in (*captions[-1:], "json") if kind in found}

    def _loads(self, files: set[str]) -> dict[str, dict[str, Load]]:
        def name_of(path: str, split: str) -> str:
            if self.tree.archive_of(path):
                return self.tree.member(path)
            return path.split("/", self.selections[split].skipped)[-1]

        names = {split: {p: name_of(p, split) for p in own} for split, own in self.splits.items()}
        taken = (self.medium, "label", "caption" if self.sidecars else "")
        found = find_loads(names, files)
        return {f"{name}_file" if name in taken else name: found[name] for name in found}

    def reading(self, tables: list[Table]) -> Reading:
        """Read each file as a sample, and join the tables that name them."""
        tables = [table for table in tables if table.keys and not table.keys[0].has_lists]
        lists = next(filter(self._are_lists, tables), None)
        selections = self.selections
        if lists:  # each split gets all the files
            selections = dict.fromkeys(["train", *lists.files], selections["train"])
        kind = self.tree.container(self.paths[0])
        reading = Reading(selection_settings(kind, selections, self._barred()), self.paths)
        if self.medium != "image":
            reading.source["media"] = self.medium
        classes, unlabelled = self._add_labels(reading, bool(tables))
        reading.names = {self.medium, "label"} if classes else {self.medium}
        loads = self.loads
        if tables:  # they make the source ignore sidecar files, so captions are loaded
            captions = {p for kind, own in self.sidecars.items() if kind != "json" for p in own}
            loads = loads | dict(zip(["caption"], self._loads(captions).values(), strict=False))
        else:
            self._add_sidecars(reading)
        self._add_loads(reading, loads)

        splits = join_lists(reading, lists, self.paths) if lists else self.splits
        reading.files = list(chain(*splits.values()))
        reading.counts = {split: len(paths) for split, paths in splits.items()}
        lacking = len(unlabelled)
        for table in filter(reading.is_free, tables):
            gives_labels = unlabelled.intersection(table.keys[0].found.values())
            lacking -= join_by_path(reading, table, splits, classes if gives_labels else ())
        hint = "To leave them out, set `where: label IS NOT NULL`."
        reading.lacks(lacking, "label", ["label"], hint)
        return reading

    def _are_lists(self, table: Table) -> bool:
        """Whether the table's files alone tell which sample is in which split."""
        is_held_out = len(table.head) == 1 and table.files.keys() & {"validation", "test"}
        is_part = is_held_out and 2 * len(table.keys[0].found) <= len(self.paths)
        return self.depth is None and bool(len(table.files) > 1 or is_part)

    def _barred(self) -> list[str]:
        """Globs of the loaded files that lie among the samples."""
        barred = set()
        for split, paths in self.splits.items():
            top = shared_start([path.split("/")[:-1] for path in paths])
            for load in (own[split] for own in self.loads.values() if split in own):
                file, ending = min(load.files).split("/"), load.template.rpartition("}")[2]
                name = glob.escape(file[-1]) if "/" in ending else f"*{glob.escape(ending)}"
                roles = map(glob.escape, filter(role_named, file[len(top) : -1]))
                if file[: len(top)] == top:
                    barred.add(next(roles, name))
        return sorted(barred)

    def _add_labels(self, reading: Reading, has_table: bool) -> tuple[list[str], set[str]]:
        """Set `from_path`. Return the classes, and the samples that it gives none."""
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
                reading.checks.append(
                    f"{some(sorted(level.names))} are not taken for classes. If they are, set "
                    f'`from_path: "{level.pattern(self.selections[first].skipped)}"`.'
                )
        if not lead:
            if not (has_table or described) and len(folders_of(self.paths)) > len(self.splits):
                reading.source["class_folders"] = False
            return [], set()

        patterns = {s: own.pattern(self.selections[s].skipped) for s, own in found.items()}
        reading.source["from_path"] = per_split(patterns, self.splits)
        if all(map(str.isdecimal, names)) and len(set(map(int, names))) == len(names):
            reading.source["classes"] = "numeric"
            reading.checks.append(
                "Each label is its folder's number. `classes: sorted` counts in order of name, as "
                "torchvision does."
            )
        if lead.depth is None or differ:
            why = "start the files' names" if lead.depth is None else "differ from split to split"
            reading.checks.append(f"{some(names)} {why}. If not classes, remove `from_path`.")
        unlabelled = {path for split in self.splits.keys() - found for path in self.splits[split]}
        for split, own in found.items():
            unlabelled.update(p for p in self.splits[split] if not own.covers(p))
        return names, unlabelled

    def _add_sidecars(self, reading: Reading) -> None:
        for extension, files in self.sidecars.items():
            reading.also_reads.update(files)
            reading.explained += len(files)
            if extension not in ("txt", "json"):
                reading.source["caption_extension"] = extension
            hint = "They are kept, unless `where` leaves them out."
            reading.lacks(len(self.paths) - len(files), f".{extension} file", ["caption"], hint)

    def _add_loads(self, reading: Reading, loads: dict[str, dict[str, Load]]) -> None:
        for column, own in loads.items():
            templates = {split: load.template for split, load in own.items()}
            reading.source.setdefault("load", {})[column] = per_split(templates, self.splits)
            files = [file for load in own.values() for file in load.files]
            reading.also_reads.update(files)
            reading.explained += len(files)
            hint = "They get a null."
            if len(files) < sum(len(self.splits[split]) for split in own):
                reading.source["missing_files"] = "keep"
                hint = "`missing_files: reject` leaves out such samples."
            reading.lacks(len(self.paths) - len(files), f"`{column}`", [column], hint)
