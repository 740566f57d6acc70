"""The settings of one dataset."""

import re
from itertools import dropwhile, takewhile
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from shardwright.config.base import Component, Local, ModelRef, Names, Settings, mistake
from shardwright.config.components import StepEntry, output_settings, source_settings, step_settings
from shardwright.config.curation import (
    KEY,
    Budget,
    Criteria,
    Criterion,
    Decontaminate,
    DedupColumn,
    RemoveOrFile,
    SplitOrShares,
    Top,
    Window,
)
from shardwright.config.expression import Expression, references
from shardwright.config.output import OutputSettings
from shardwright.config.publish import Publish
from shardwright.config.source import SourceSettings
from shardwright.config.splits import check_splits
from shardwright.config.step import StepSettings
from shardwright.steps.embed.settings import Embed


def _no_wildcards(files: list[str] | None) -> list[str] | None:
    for file in files or ():
        if re.search(r"[{}*]", file):
            raise ValueError(f"'{file}' has a wildcard. List each file, as `expand` does.")
    return files


class Dataset(Settings):
    """One entry of `datasets`. Its name is the Snakemake target and the result's folder."""

    needs: Annotated[Names | None, AfterValidator(_no_wildcards), Local()] = None
    """Files that must exist before the inputs are listed. Snakemake makes them with your rules."""
    source: Annotated[SourceSettings, PlainValidator(source_settings)]
    """Where the samples come from."""
    steps: list[Annotated[StepEntry, PlainValidator(step_settings)]] = Field(default=[])
    """Applied in order to each sample. The name of a new column cannot start with `__`."""
    embed: Embed | None = None
    """Adds vectors. Lance output only."""
    output: Annotated[OutputSettings, PlainValidator(output_settings)]
    """What is built."""
    seed: Annotated[int, Field(strict=True)] = 0
    """Every random choice derives from it."""
    max_rejected: Annotated[float, Field(ge=0, le=1), Local()] = 0.01
    """The build fails, and publishes nothing, when a larger share of the samples is rejected."""
    on_bad_file: Literal["fail", "skip"] = "fail"
    """For an input that cannot be read at all. The manifest lists the skipped ones."""
    where: Expression | None = None
    """An SQL expression over the columns, after the steps and `embed`. Samples for which it is not
    true are filtered: `"lang = 'en' OR json.score > 0.9"`."""
    remove: RemoveOrFile = None
    """A file of keys, or `{file, column}`. The samples that it lists are filtered."""
    decontaminate: Decontaminate | None = None
    """Filters out the samples of `train` that match a test set."""
    dedup: Literal["content"] | DedupColumn | None = None
    """`content` also drops samples whose stored content is equal, across splits, keeping the
    copy outside `train`. `{column: image}` compares one column, with `near` vectors, and
    with `minhash` texts."""
    top: Top | None = None
    """Keeps the share of `train` with the highest score."""
    split: SplitOrShares = None
    """Moves shares of `train` to other splits by a hash of the key: `{validation: 0.01}`, which is
    short for `{shares: {validation: 0.01}}`."""
    shuffle: bool | Window = False
    """`true` orders each whole split by a seeded hash of the key."""
    publish: Annotated[Publish | None, Local()] = None
    """Where its versions go, after each build."""

    @model_validator(mode="after")
    def _parts_agree(self) -> "Dataset":
        if self.embed and not self.output.stores_vectors:
            raise mistake("embed", "needs `output: {format: lance}`. Change that, or remove it.")
        known = self.source.splits
        for number, table in enumerate(() if self.source.upstream else self.source.tables):
            setting = self.source.table_setting(number)
            check_splits(f"{setting}.files", table.files_by_split, known)
        lacks_train = not self.source.upstream and "train" not in self.source.splits
        for key in ("top", "decontaminate"):
            if getattr(self, key) and lacks_train:
                raise mistake(key, "chooses among `train`, which `source.files` does not have.")
        if self.split and lacks_train:
            raise mistake("split", "divides `train`, which `source.files` does not have.")
        for number, step in enumerate(self.steps):
            if step.settings.packs:
                self._allow_packing(number, step.name)
        return self

    def _allow_packing(self, number: int, step: str) -> None:
        if number != len(self.steps) - 1:
            raise mistake(f"steps.{number}", f"`{step}` makes batches, so it must come last.")
        per_sample = {
            "source.budget": self.budget,
            "where": self.where,
            "remove": self.remove,
            "output.group_by": self.output.group_by,
            "decontaminate": self.decontaminate,
            "dedup": self.dedup,
            "top": self.top,
            "split": self.split,
            "source.key_column": self.source.key_column,
            "source.key": self.source.key != "auto",
            "embed": self.embed,
        }
        for key, value in per_sample.items():
            if value:
                problem = f"works on single samples, but `{step}` packs them into batches."
                raise mistake(
                    key, f"{problem} Remove it, or do that in a dataset that this one reads."
                )

    @property
    def keeps_whole_samples(self) -> bool:
        """Whether another dataset can read it."""
        return self.output.can_be_read and not any(step.settings.packs for step in self.steps)

    @property
    def budget(self) -> Budget | None:
        return getattr(self.source, "budget", None)

    @property
    def criteria(self) -> Criteria:
        """The columns that the selections go by."""
        named = references(self.where) if self.where else []
        found = [("where", Criterion(reference.name, "value")) for reference in named]
        selections = {
            "remove": self.remove,
            "split": self.split,
            "decontaminate": self.decontaminate,
            "dedup": None if self.dedup == "content" else self.dedup,
            "top": self.top,
        }
        for key, settings in selections.items():
            if settings:
                found += [(f"{key}.{name}", each) for name, each in settings.criteria()]
        if self.output.group_by:
            found.append(("output.group_by", Criterion(self.output.group_by, "category")))
        return found

    @property
    def part_criteria(self) -> list[Criterion]:
        """What `convert` must put in the index. Keys are always there, and `embed` comes later."""
        made = self.embed.columns if self.embed else ()
        stored = {each.stored for _, each in self.criteria if each.column not in made}
        return sorted(stored - {Criterion(KEY, "value")})

    @property
    def hashes_rows(self) -> bool:
        """Whether parts must hold a hash of each sample's content. Vectors are named by those, so
        an output that takes vectors has them: `embed` can then be added without converting."""
        return self.dedup == "content" or self.output.stores_vectors

    @property
    def curates(self) -> bool:
        """Whether it goes by scores, vectors, signatures or a test set."""
        return bool(self.decontaminate) or any(
            c.kind in ("score", "vector", "signature") for _, c in self.criteria
        )

    @property
    def upstream(self) -> list[str]:
        """The other datasets that it names."""
        return [*self.source.upstream, *(self.decontaminate.against if self.decontaminate else ())]

    @property
    def shares(self) -> dict[str, float]:
        """What `split` moves from `train` to each other split."""
        return self.split.shares if self.split else {}

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys([*self.source.splits, *self.shares]))

    def key_prefix(self, split: str) -> str:
        """What goes before the automatic keys of a split's inputs.

        It keeps keys unique in a split that has both its own files and a share of `train`, since
        inputs of two splits may have one name.
        """
        return f"{split}/" if split in self.shares and not self.source.chosen_key else ""

    @property
    def converters(self) -> list[Component]:
        """Everything that runs in a convert job."""
        return [self.source, *(step.settings for step in self.steps), self.output]

    @property
    def runs_user_code(self) -> bool:
        return any(component.runs_user_code for component in self.converters)

    @property
    def components(self) -> list[Component]:
        return self.converters + ([self.embed] if self.embed else [])

    @property
    def triable_steps(self) -> list[StepSettings]:
        """The first steps, which may be run on some samples before the conversion."""
        steps = (step.settings for step in self.steps)
        return list(takewhile(lambda step: not step.declares_types, steps))

    @property
    def gpu_stages(self) -> list[str]:
        """The stages that run a step which wants a GPU."""
        from_first = dropwhile(lambda step: not step.wants_gpu, self.triable_steps)
        if any(step.tries_samples for step in from_first):
            return ["scan", "convert"]
        return ["convert"] if any(step.settings.wants_gpu for step in self.steps) else []

    def models(self) -> list[ModelRef]:
        used = [model for component in self.components for model in component.models()]
        return used + [model for model in self.tokenizers() if model not in used]

    def tokenizers(self) -> list[ModelRef]:
        return list(dict.fromkeys(m for each in self.converters for m in each.tokenizers()))
