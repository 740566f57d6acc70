"""Cuts the recordings of `source.load` while they are loaded, so that none is read whole for each
of its pieces.

A step `audio` or `video` that comes first does its work here, and later only measures the result.
Without one, a manifest's `offset` and `duration` get such a step with its default settings. So do
those of a folder's or an archive's table, and those that `explode` takes out of lists.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from shardwright.config.dataset import Dataset
from shardwright.config.step import Cut, RecordingSettings, StepSettings
from shardwright.core.context import Context
from shardwright.core.errors import about
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.nested import reach
from shardwright.core.step import Step
from shardwright.steps.audio.settings import Audio
from shardwright.steps.columns.settings import Explode
from shardwright.steps.recordings import RecordingStep
from shardwright.steps.video.settings import Video
from shardwright.util.errors import BuildError, explain

if TYPE_CHECKING:
    from shardwright.formats.files.load import Loader

MANIFEST_CUT = Cut("offset", "duration", is_length=True)
PLAIN_SETTINGS: dict[str | None, type[RecordingSettings]] = {"audio": Audio, "video": Video}
CHANGE_NO_VALUE = ("select", "filter", "min_words")
"""The steps that may stand before one that comes first."""


class CutHeld(Step[Any]):
    """Cuts recordings that the samples hold already."""

    def __init__(
        self, cutters: Callable[[pa.Schema], list[RecordingStep[Any]]], context: Context
    ) -> None:
        super().__init__(None, context)
        self._cutters = cutters

    def output_schema(self, schema: pa.Schema, sample: object) -> pa.Schema:
        return next(self.run(iter([columns.empty_batch(schema)]), Ledger())).schema

    def run(self, batches: Iterator[pa.RecordBatch], ledger: Ledger) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            pieces: Iterable[pa.RecordBatch] = [batch]
            for cutter in self._cutters(batch.schema):
                pieces = chain.from_iterable(map(partial(cutter.pieces, ledger=ledger), pieces))
            yield from pieces


class Cuts:
    def __init__(self, dataset: Dataset, steps: Sequence[Step[Any]], context: Context) -> None:
        self._context, self._loaded = context, dataset.source.templates
        self._cuttable = dataset.source.cuttable
        self._chosen: list[str] | None = getattr(dataset.source, "cut", None)
        self._first: dict[str, tuple[str, RecordingSettings]] = {}
        """By loaded column: where its first step is in the config, and that step's settings."""
        self._cut_later: set[str | None] = set()
        """The media that a step cuts after others may have changed the columns."""
        comes_first = True
        for number, (entry, step) in enumerate(zip(dataset.steps, steps, strict=True)):
            if isinstance(step, RecordingStep):
                if comes_first and step.settings.column in self._loaded:
                    place = f"steps[{number}].{entry.name}"
                    self._first[step.settings.column] = place, step.settings
                    step.cut = None
                elif step.cut:
                    self._cut_later.add(step.settings.medium)
            comes_first = comes_first and entry.name in CHANGE_NO_VALUE
        named = {n for _, own in self._first.values() if own.cut for n in own.cut.columns}
        self.optional_columns = MANIFEST_CUT.columns - named if self._cuttable else set()
        self.columns = self.optional_columns | named
        """The columns to read, even where nothing else wants them."""
        self._cutters: dict[str, RecordingStep[Any]] = {}

    @property
    def used(self) -> list[RecordingSettings]:
        """The settings of all that cuts, once the schemas are resolved."""
        return [cutter.settings for cutter in self._cutters.values()]

    def cutters(
        self, schema: pa.Schema, names: Container[str] | None = None
    ) -> list[RecordingStep[Any]]:
        """Return a step for each column that is cut, by default among the loaded ones.

        The steps last, as they keep recordings.
        """
        found = []
        for field in schema:
            among = field.name in (self._loaded if names is None else names)
            if among and (cut := self._cut_of(field, schema)):
                if field.name not in self._cutters:
                    self._cutters[field.name] = self._cutter(field)
                    self._cutters[field.name].cut = cut
                found.append(self._cutters[field.name])
        return found

    def after(self, step: StepSettings | None) -> list["CutHeld"]:
        """Return any stage that cuts what the samples hold after a step, or before the first."""
        if step is None:
            names = [name for name in self._cuttable if name not in self._loaded]
        elif isinstance(step, Explode) and set(step.columns) >= MANIFEST_CUT.columns:
            names = [n for n in self._cuttable if n not in self._first or not self._first[n][1].cut]
        else:
            names = []
        return [CutHeld(partial(self.cutters, names=names), self._context)] if names else []

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        """Check the cuts against the columns, and note the format of the pieces."""
        for cutter in self.cutters(schema):
            name = cutter.settings.column
            with about(self._first[name][0] if name in self._first else "source.cut"):
                batch = columns.empty_batch(schema)
                list(cutter.files(schema.field(name), reach(batch[name], [])[0]))
                schema = next(cutter.load(batch, lambda _: b"", Ledger())).schema
        return schema

    def load(
        self,
        loader: "Loader",
        batch: pa.RecordBatch,
        links: pa.RecordBatch,
        schema: pa.Schema,
        split: str,
        ledger: Ledger,
    ) -> Iterator[pa.RecordBatch]:
        """Load a batch's files, and of its recordings only the pieces."""
        cutters = {cutter.settings.column: cutter for cutter in self.cutters(schema)}
        for rows in loader.load(batch, links, schema, split, ledger, cutters):
            pieces: Iterable[pa.RecordBatch] = [rows]
            for name, cutter in cutters.items():
                cut = partial(cutter.load, open_file=loader.root(name, split).open, ledger=ledger)
                pieces = chain.from_iterable(map(cut, pieces))
            yield from pieces

    def _cut_of(self, field: pa.Field, schema: pa.Schema) -> Cut | None:
        if field.name in self._first and self._first[field.name][1].cut:
            return self._first[field.name][1].cut
        times = [each.type for each in schema if each.name in MANIFEST_CUT.columns]
        medium = self._medium(field)
        if medium in self._cut_later or any(map(columns.is_list, times)):
            return None
        if self._chosen is not None:
            return MANIFEST_CUT if field.name in self._chosen else None
        is_recording = medium in PLAIN_SETTINGS and field.type == pa.binary()
        return MANIFEST_CUT if is_recording and len(times) == 2 else None

    def _medium(self, field: pa.Field) -> str | None:
        if field.name in self._first:
            return self._first[field.name][1].medium
        return columns.medium(field)

    def _cutter(self, field: pa.Field) -> RecordingStep[Any]:
        if field.name in self._first:
            settings = self._first[field.name][1]
        else:
            settings = PLAIN_SETTINGS.get(columns.medium(field), Audio)(column=field.name)
        try:
            return settings.implementation()(settings, self._context)
        except ModuleNotFoundError as error:
            raise BuildError(
                f"source: the rows' `offset` and `duration` name pieces of the recordings in "
                f"'{field.name}', which are to be cut.",
                f"  {explain(error)}",
                "  To store each whole file in place of its piece, set `source.cut: []`.",
            ) from None
