"""One requested dataset, as it is found before any of its jobs runs."""

import os
import shutil
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from shardwright.config.base import Component
from shardwright.config.load import Raw
from shardwright.config.source import FileSource
from shardwright.config.stages import STAGES
from shardwright.config.top import Config
from shardwright.storage.build import Build, Task, remove_builds
from shardwright.storage.cache import step_code as loaded
from shardwright.storage.cache.entries import CACHE_VERSION, Cache
from shardwright.storage.cache.forecast import finished_inputs
from shardwright.storage.cache.models import model_entry
from shardwright.storage.inputs.cached import download_entry, files_to_download
from shardwright.storage.inputs.input import FileJson, Input
from shardwright.storage.inputs.listing import list_inputs
from shardwright.storage.inputs.upstream import datasets_read
from shardwright.storage.result import last_build
from shardwright.storage.result.guards import check_ours
from shardwright.storage.result.manifest import find_manifest, read_manifest, version_of
from shardwright.storage.result.swap import tidy
from shardwright.storage.stage_files import DOWNLOADS, MODELS, BuildContext
from shardwright.storage.versions.history import History
from shardwright.util import libraries
from shardwright.util.errors import BuildError
from shardwright.util.files import digest
from shardwright.util.locations import PACKAGE, say
from shardwright.util.words import one_line, plural, size_text
from shardwright.workflow.driver.host import Host

INPUTS_NAMED, CAUSES_NAMED = 100, 6
NO_ROOM = 1 << 20


class Target:
    def __init__(self, config: Config, name: str, forced: Sequence[str] = ()) -> None:
        """List the dataset's inputs. `forced` are the stages whose work is to be done again."""
        self._config, self._forced = config, forced
        self.name = name
        self.dataset = config.datasets[name]
        self.cache = config.cache_of(name)
        self.result = config.result_of(name)
        self.listing = list_inputs(config, name, self.cache)
        read = {
            other: find_manifest(config.result_of(other)) for other in datasets_read(config, name)
        }
        self._upstream = {other: version_of(read) for other, read in sorted(read.items()) if read}
        self._made_from = last_build.made_from(self.dataset, self.listing, self._upstream)
        self.fingerprint = last_build.fingerprint(name, self.dataset, self.listing, self._made_from)
        self._last = last_build.read_last_build(self.cache)
        check_ours(self.result.resolve(), self.cache)

    @cached_property
    def _intact(self) -> bool:
        """Whether the result's files are as they were built.

        A reader may rewrite an index file, unless versions are made of these files.
        """
        return last_build.is_as_built(self.result.resolve(), self._last, not self.dataset.publish)

    @cached_property
    def _same_code(self) -> bool:
        return "watched" in self._last and not loaded.changes(self._last["watched"])

    @cached_property
    def up_to_date(self) -> bool:
        same = self._last.get("fingerprint") == self.fingerprint
        return same and not self._forced and self._same_code and self._intact

    @cached_property
    def history(self) -> History | None:
        return History(publish.place_of(self.name)) if (publish := self.dataset.publish) else None

    @cached_property
    def unpublished(self) -> bool:
        """Whether the dataset has a version to publish.

        The store itself is asked, so a publish that failed or was undone is done again.
        """
        if not (self.history and self.dataset.publish):
            return False
        return not self.up_to_date or not self.history.is_current(
            version_of(read_manifest(self.result)), self.dataset.publish.keep, self.result
        )

    def reads_from(self) -> set[str]:
        """The other datasets in whose results some inputs lie."""
        tables = (str(Path(table.path).parent) for table in self.listing.tables)
        folders = {Path(folder).resolve() for folder in (*self.listing.folders(), *tables)}
        above = folders.union(*(folder.parents for folder in folders))
        others = self._config.datasets.keys() - {self.name}
        return {other for other in others if self._config.result_of(other).resolve() in above}

    def changes(self) -> str:
        """Say how the inputs differ from those of the last build, and what else does."""
        before, now = self._last.get("inputs", {}), last_build.identities(self.listing)
        changed = sum(before[name] != now[name] for name in before.keys() & now.keys())
        new, gone = len(now.keys() - before.keys()), len(before.keys() - now.keys())
        line = (
            f"{self.name}: {plural(len(now), 'input')}: {new} new, {changed} changed, {gone} gone"
        )
        if self.up_to_date:
            rest = f", but {self.history.place} is not" if self.history and self.unpublished else ""
            return f"{line}; {self.result} is up to date{rest}"
        if self._forced:
            return f"{line}; its work is forced, from `{self._forced[0]}` on"
        if not self._last:
            return line
        return "; ".join([line, *self._causes(inputs_differ=bool(new or changed or gone))])

    def warn_of_renaming(self) -> None:
        """A second glob renames the inputs of the first, which few would expect to move samples."""
        split, source = self.dataset.split, self.dataset.source
        if not split or split.group or not isinstance(source, FileSource):
            return
        if source.key_column or source.key == "stem":
            return
        gone = self._last.get("inputs", {}).keys() - last_build.identities(self.listing).keys()
        file_names = set(map(os.path.basename, gone))
        for item in self.listing.inputs if gone else ():
            is_new = f"{item.split}/{item.name}" not in self._last["inputs"]
            if is_new and os.path.basename(item.name) in file_names:
                say(
                    f"{self.name}: warning: {one_line(item.name)} seems to be an earlier input "
                    "under a new name, so `split` gives its samples new sides. "
                    "`source.key_column`, `source.key: stem` or `split.group` prevents that."
                )
                return

    def _causes(self, inputs_differ: bool) -> list[str]:
        before = self._last.get("made_from")
        if not before or before["release"] != self._made_from["release"]:
            # Its record may describe the same files in another way.
            return ["it was last built by another release of Shardwright"]
        names = last_build.differences(before, self._made_from)
        names = list(dict.fromkeys(names + loaded.changes(self._last["watched"])))
        if names[CAUSES_NAMED:]:
            names[CAUSES_NAMED:] = [f"and {len(names) - CAUSES_NAMED:,} more"]
        causes = [f"changed: {one_line(', '.join(names))}"] if names else []
        if not self._intact:
            causes.append(f"files in {self.result} are missing or altered")
        if causes or inputs_differ:
            return causes
        if not self._last["fingerprint"]:
            return ["a forced build did not finish"]
        return ["the code of its source, a step or its output has another version"]

    def forecast(self) -> str:
        """Name the inputs that need work, for a dry run, which cannot see behind checkpoints."""
        converted, lines = self._finished("convert"), []
        todo = {"convert": converted}
        if self.dataset.embed:
            todo["embed"] = converted & self._finished("embed")
        for stage, finished in todo.items():
            items = [item for item in self.listing.inputs if item.identity not in finished]
            lines += _named(f"{self.name}: to {stage}", items)
        tables = [table.identity for table in self.listing.tables]
        if converted and tables != self._last.get("tables", tables):
            lines.append(f"{self.name}: to convert too: each input whose table rows changed")
        return "\n".join(lines)

    def _finished(self, stage: str) -> set[str]:
        code_changed = "watched" in self._last and not self._same_code
        if stage in self._forced or code_changed:
            return set()
        return finished_inputs(Cache(self.cache, self.cache), stage, self._settings_of[stage])

    @cached_property
    def _settings_of(self) -> dict[str, str]:
        """What shapes each stage's entries, as far as that shows without opening a file."""

        def settings(components: Sequence[Component]) -> str:
            return digest(
                CACHE_VERSION,
                [
                    (part.code_version, part.cache_key_fields(*part.outside_parts))
                    for part in components
                ],
                [self.dataset.seed for part in components if part.seeded],
                [model_entry(model) for part in components for model in part.models()],
                self.dataset.part_criteria,
                self.dataset.hashes_rows,
                self.dataset.source.streams,
                last_build.sidecar_stamps(self.dataset, self.listing, whole=False),
            )

        dataset = self.dataset
        return {"convert": settings(dataset.converters), "embed": settings(dataset.components)}

    def trouble(self) -> list[str]:
        """Why a job may have died without a word."""
        try:
            for item in (*self.listing.inputs, *self.listing.tables):
                item.check_unchanged()  # as when a mapped input shrank
        except BuildError as error:
            return [f"{self.name}: {error}"]
        if shutil.disk_usage(self.cache).free < NO_ROOM:
            return [f"{self.name}: {self.cache} has no space left. Make room, and run this again."]
        return []

    def context(self, raw: Raw, host: Host) -> BuildContext:
        embed, inputs = self.dataset.embed, self.listing.inputs
        per_split = Counter(item.split for item in inputs)
        lineage = [self.name]  # jobs import the settings of these alone
        for name in lineage:
            lineage += [one for one in self._config.datasets[name].upstream if one not in lineage]
        return {
            "name": self.name,
            "config": raw | {"datasets": {name: raw["datasets"][name] for name in lineage}},
            "fingerprint": self.fingerprint,
            "made_from": self._made_from,
            "sidecars": last_build.sidecar_stamps(self.dataset, self.listing),
            "upstream": self._upstream,
            "libraries": libraries.versions(),
            "settings": digest(self.dataset.cache_key_fields()),
            "settings_of": self._settings_of,
            "inputs": len(inputs),
            "lone_splits": [split for split, count in per_split.items() if count == 1],
            "input_bytes": sum(item.size for item in inputs),
            "table_bytes": sum(table.size for table in self.listing.tables),
            "cores": host.cores,
            "cluster": host.cluster,
            "jobs": host.jobs,
            "device": host.device(embed) if embed else None,
            "embed_jobs": host.embed_jobs(embed) if embed else None,
            "step_gpus": host.gpus if self.dataset.gpu_stages else 0,
        }

    def start(self, build: Build, context: BuildContext) -> None:
        """Clear away what earlier builds left, and set up this one's folder."""
        remove_builds(self.cache)
        tidy(self.result.resolve())
        if self._forced:
            last_build.expire(self.cache)  # so that a forced build which is killed goes on
            build.cache.sweep(set(), filter(None, (STAGES[name].makes for name in self._forced)))
        build.start(context, self.listing)
        self._schedule_downloads(build)
        # A conda environment gets the package from here, without the rest of site-packages.
        (build.folder / "code").mkdir()
        (build.folder / "code" / PACKAGE.name).symlink_to(PACKAGE)
        if self.dataset.embed and self.dataset.embed.device == "auto":
            say(f"{self.name}: `device: auto` chose {context['device']}")
        if self.dataset.gpu_stages and not context["step_gpus"]:
            say(f"{self.name}: no GPU is on offer, so the step with `gpu: true` runs on the CPU")

    def _schedule_downloads(self, build: Build) -> None:
        files: list[Task[FileJson]] = [
            Task(download_entry(file), file.size, file)
            for file in files_to_download(self.dataset, self.listing)
        ]
        # A job for each file, unless the files are samples: then there may be millions.
        build.schedule(DOWNLOADS, files, None if self.listing.inputs[0].loose else len(files))
        models = [
            Task(model_entry(model), 0, (model.name, model.revision, model.weights, model.as_saved))
            for model in self.dataset.models()
        ]
        build.schedule(MODELS, models, jobs=1)


def _named(title: str, items: Sequence[Input]) -> list[str]:
    if not items:
        return []
    total = f"{title}: {plural(len(items), 'input')}, {size_text(sum(i.size for i in items))}"
    lines = [f"  {one_line(item.name)} ({size_text(item.size)})" for item in items[:INPUTS_NAMED]]
    more = [f"  and {len(items) - INPUTS_NAMED:,} more"] if len(items) > INPUTS_NAMED else []
    return [total, *lines, *more]
