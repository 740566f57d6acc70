"""The path of a sample from its input to the output's door: source, table, files, key, steps."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.dataset import Dataset
from shardwright.config.source import FileSource
from shardwright.core.context import Context
from shardwright.core.errors import about
from shardwright.core.ledger import Ledger
from shardwright.core.output import open_output
from shardwright.core.samples import columns, fields
from shardwright.core.samples.columns import KEY, Wanted
from shardwright.core.samples.media import reject_broken
from shardwright.core.step import Step
from shardwright.index.columns import LOADED
from shardwright.index.criteria import to_store
from shardwright.index.join.apply import join_slice
from shardwright.index.planner import check_criteria
from shardwright.steps.embed.columns import check_embed
from shardwright.storage.cache.entries import Cache
from shardwright.storage.cache.models import model_folder
from shardwright.storage.cache.step_code import StepCode
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BadFile, BuildError
from shardwright.util.threads import read_ahead
from shardwright.workflow.convert.cuts import Cuts
from shardwright.workflow.convert.split_by import own_split, values_of
from shardwright.workflow.convert.streamed_source import open_source
from shardwright.workflow.schemas import Schemas

if TYPE_CHECKING:
    from shardwright.formats.files.load import Loader

Read = Callable[[Input, pa.Schema, Ledger], Iterator[pa.RecordBatch]]
Sample = Callable[[], Iterable[tuple[Input, pa.RecordBatch | None]]]
"""Gives the inputs in order, each with its slice of the table and its files to load, if any."""


class Pipeline:
    def __init__(self, dataset: Dataset, context: Context, scratch: Path | None = None) -> None:
        self.dataset = dataset
        self.source = open_source(dataset.source, context, scratch)
        self.steps: list[Step[Any]] = [
            step.settings.implementation()(step.settings, context) for step in dataset.steps
        ]
        for number, step in enumerate(self.steps):
            step.repeat = sum(type(other) is type(step) for other in self.steps[:number])
            step.triable = number < len(dataset.triable_steps)
        self.cuts = Cuts(dataset, self.steps, context)
        self._stages = list(self._all_stages(context))
        """All that runs after the source, each with the setting that errors are about."""
        own_code = [step for step in self.steps if step.settings.runs_user_code]
        self._fed_step = own_code[0] if any(s.settings.wants_gpu for s in own_code) else None
        """With a GPU, all before this step runs in a thread of its own. Users' code cannot: it
        has the interpreter's modules and random state to itself."""

    def _all_stages(self, context: Context) -> Iterator[tuple[str, Step[Any]]]:
        """Add the default cuts, and a column for each nested field before what names it."""
        yield from (("source.cut", cut) for cut in self.cuts.after(None))
        for number, step in enumerate(self.steps):
            setting = f"steps[{number}].{self.dataset.steps[number].name}"
            if not step.finds_fields:
                yield from ((setting, lift) for lift in _lifting(step.needs(set()), context))
            yield setting, step
            yield from (("source.cut", cut) for cut in self.cuts.after(step.settings))
        named = self.dataset.output.implementation().needs(self.dataset.output) or set()
        if embed := self.dataset.embed:
            named |= set(filter(None, [embed.image, embed.text]))
        yield from (("output", lift) for lift in _lifting(named, context))

    @cached_property
    def loader(self) -> "Loader":
        from shardwright.formats.files.load import Loader  # most datasets can do without it

        return Loader(cast(FileSource, self.dataset.source))

    def wanted(self) -> Wanted:
        """The columns to read from the source and the table."""
        wanted = self.dataset.output.implementation().needs(self.dataset.output)
        wanted = _including(wanted, *(each.column for each in self.dataset.part_criteria))
        for step in reversed(self.steps):
            wanted = _including(step.needs(wanted))
        wanted = _including(wanted, *self.cuts.columns)
        rule = self.dataset.source.split_rule
        return _including(wanted, self.dataset.source.key_column, rule.column if rule else None)

    def resolve_schemas(self, source: pa.Schema, table: pa.Schema, sample: Sample) -> Schemas:
        """Check the settings against the columns on offer, and fix the types of those in use."""
        wanted = self.wanted()
        offered = {*source.names, *table.names, KEY, *self.cuts.optional_columns}
        if wanted is not None and not wanted <= offered:
            self._resolve(source, table, lambda: ())  # fails, with every column to suggest from
        if wanted is not None:
            source, table = (pa.schema(f for f in s if f.name in wanted) for s in (source, table))
        return self._resolve(source, table, sample)

    def _resolve(self, source: pa.Schema, table: pa.Schema, sample: Sample) -> Schemas:
        loaded = self.cuts.output_schema(columns.with_bookkeeping([*source, *table]))
        schemas = Schemas(source, [loaded])
        if split_rule := self.dataset.source.split_rule:
            with about("source.split_by.column"):
                values_of(columns.empty_batch(schemas.final), split_rule.column)
        with about("source.key_column"):
            self._choose_key(columns.empty_batch(schemas.final), Ledger())
        for setting, step in self._stages:
            with about(setting):
                schemas.stream.append(
                    step.output_schema(schemas.final, self._sample(sample, schemas))
                )
        open_output(self.dataset, schemas.final)
        if self.dataset.embed:
            with about("output"):
                check_embed(self.dataset.embed, schemas.final)
        check_criteria(self.dataset, schemas.final)
        return schemas

    def _sample(self, sample: Sample, schemas: Schemas) -> Iterator[tuple[str, pa.RecordBatch]]:
        for item, rows in sample():
            with suppress(BadFile):
                for batch in self.run(item, rows, schemas, Ledger(item.name)):
                    yield item.name, batch

    def run(
        self,
        item: Input,
        rows: pa.RecordBatch | None,
        schemas: Schemas,
        ledger: Ledger,
        read: Read | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Stream one input through the steps that `schemas` covers. No batch is empty.

        `read` stands in for the source's own. Whoever gives one takes all batches, so they may be
        read ahead.
        """
        account = ledger
        if read and self._fed_step:  # no two threads share a ledger
            ledger = Ledger(item.name)
        batches = self._read(item, rows, schemas, ledger, read or self.source.read)
        for (_, step), schema in zip(self._stages, schemas.stream[1:], strict=False):
            if read and step is self._fed_step:
                batches, ledger = _ahead(batches, ledger, account), account
            step.schema = schema
            batches = (batch for batch in step.run(batches, ledger) if len(batch))
        return batches

    def criteria(
        self, item: Input, rows: pa.RecordBatch | None, batch: pa.RecordBatch
    ) -> pa.RecordBatch | None:
        """Make the columns that the part holds for selections, if there are any."""
        stored = to_store(batch, self.dataset.part_criteria)
        if self.dataset.source.templates:
            stored = stored.append_column(LOADED, self.loader.paths(batch, rows, item.split))
        return stored if stored.num_columns else None

    def _read(
        self, item: Input, rows: pa.RecordBatch | None, schemas: Schemas, ledger: Ledger, read: Read
    ) -> Iterator[pa.RecordBatch]:
        schema, settings = schemas.source, self.dataset.source
        media = [field for field in schema if columns.medium(field) and field.type == pa.binary()]
        # Under `split_by`, the first split alone accounts for the samples that are in none.
        shared = Ledger(item.name) if settings.split_rule and item.detail["split"] else ledger
        for batch in read(item, schema, shared):
            shared.read += len(batch)
            if prefix := self.dataset.key_prefix(item.split):
                keys = pc.binary_join_element_wise(prefix, batch[KEY], "")
                batch = columns.replace_column(batch, batch.schema.field(KEY), keys)
            for field in media:
                batch = reject_broken(batch, field, shared)
            if rows is not None and settings.tables:
                batch = join_slice(batch, rows, settings, shared)
            if settings.split_rule:
                batch = own_split(batch, settings.split_rule, item.split, shared, ledger)
            pieces: Iterable[pa.RecordBatch] = [batch]
            if rows is not None and settings.templates:
                pieces = self.cuts.load(
                    self.loader, batch, rows, schemas.stream[0], item.split, ledger
                )
            yield from filter(len, (self._choose_key(piece, ledger) for piece in pieces))

    def _choose_key(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        if name := self.dataset.source.key_column:
            lifted = fields.with_fields(batch, [name])
            field = columns.field_of(lifted.schema, name)
            if field.type not in (pa.string(), pa.null()) and not pa.types.is_integer(field.type):
                raise BuildError(f"'{name}' is {columns.describe(field)}, not text or integers.")
            lifted = ledger.reject_nulls(lifted, name)
            batch, keys = lifted.select(batch.schema.names), lifted[name].cast(pa.string())
            batch = columns.replace_column(batch, batch.schema.field(KEY), keys)
        if not self.dataset.source.chosen_key:
            return batch
        return ledger.drop(
            batch, columns.as_mask(pc.equal(batch[KEY], "")), "rejected", "empty key"
        )


class _Lift(Step[Any]):
    """Adds a column for each nested field among its `settings`, which are names."""

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        return fields.with_fields(batch, self.settings)


def _ahead(
    batches: Iterator[pa.RecordBatch], own: Ledger, account: Ledger
) -> Iterator[pa.RecordBatch]:
    """Read batches ahead, and at their end add their `own` ledger to the input's."""
    yield from read_ahead(batches, 2)
    account.absorb(own)


def _lifting(named: Wanted, context: Context) -> list[Step[Any]]:
    dotted = sorted(name for name in named or () if "." in name)
    return [_Lift(dotted, context)] if dotted else []


def open_pipeline(dataset: Dataset, cache: Cache, threads: int) -> Pipeline:
    models = {model: model_folder(cache, model) for model in dataset.models()}
    return Pipeline(
        dataset, Context(dataset.seed, threads, models, StepCode(cache.root)), cache.drafts
    )


def _including(wanted: Wanted, *names: str | None) -> Wanted:
    """Add the names, and for each dotted name all the columns that it may be a field of."""
    if wanted is None:
        return None
    return fields.all_possible_columns([*wanted, *names])
