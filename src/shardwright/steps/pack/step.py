"""The step `pack`."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.step import IDS, IGNORED_LABEL, LABELS, SEQ_LENGTHS
from shardwright.core.bounds import Bounds
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.columns import KEY, PACKED, POSITION, Wanted, as_mask
from shardwright.core.samples.families import member_keys
from shardwright.core.samples.nested import items_of, lists_of
from shardwright.core.step import Step
from shardwright.steps.pack.bins import pack
from shardwright.steps.pack.settings import Pack
from shardwright.util.errors import BuildError
from shardwright.util.words import plural

MASKS = ("assistant_masks", "completion_mask")
"""Other tools write these in place of labels."""
WINDOW = Bounds(100_000, 2**24)
"""So many samples, or ids, are packed together."""
IDS_A_BATCH = 2**20


class PackStep(Step[Pack]):
    def needs(self, wanted: Wanted) -> Wanted:
        return {IDS, LABELS, *MASKS}

    def output_schema(self, schema: pa.Schema, sample: object) -> pa.Schema:
        if IDS not in schema.names:
            raise BuildError(
                f"there is no column '{IDS}'. Put `tokenize` with `chat` or `documents` before it."
            )
        for field in (schema.field(name) for name in (IDS, LABELS, *MASKS) if name in schema.names):
            kind = field.type
            if not columns.is_list(kind) or not pa.types.is_integer(kind.value_type):
                raise BuildError(
                    f"'{field.name}' is {columns.describe(field)}, not a list of integers. Leave "
                    "it out with `select`, or make it with `tokenize`."
                )
        ids = schema.field(IDS).with_type(pa.list_(schema.field(IDS).type.value_type))
        numbers = [pa.field(name, pa.list_(pa.int32())) for name in (LABELS, SEQ_LENGTHS)]
        fields = columns.with_bookkeeping([ids, *numbers])
        return fields.append(pa.field(PACKED, pa.list_(pa.int64())))

    def run(self, batches: Iterator[pa.RecordBatch], ledger: Ledger) -> Iterator[pa.RecordBatch]:
        length, packed = self.settings.length, 0
        fitting = (self._fitting(_labelled(batch, ledger), ledger) for batch in batches)
        for window in _windows(fitting):
            rows = pack(_lengths(window[IDS]).tolist(), length)
            at_once = max(1, IDS_A_BATCH // length)
            for start in range(0, len(rows), at_once):
                some = rows[start : start + at_once]
                numbers = packed + start + np.arange(len(some))
                yield self._rows(
                    window, some, columns.row_keys(f"{ledger.input_name}/row", numbers)
                )
            packed += len(rows)

    def _fitting(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        """Return the samples, or pieces of them, that fit a row and have something to learn."""
        length = self.settings.length
        if self.settings.overlong == "split":
            pieces = _pieces(batch, length)
            ledger.read += len(pieces) - len(batch)
            batch = pieces
        reason = f"too long: more than {plural(length, 'id')}"
        batch = ledger.drop(batch, _lengths(batch[IDS]) > length, "filtered", reason)
        trained = _any_of(batch[LABELS], pc.not_equal(batch[LABELS].flatten(), IGNORED_LABEL))
        return ledger.drop(batch, ~trained, "filtered", "nothing to learn (no labelled id)")

    def _rows(
        self, window: pa.RecordBatch, rows: list[list[int]], keys: pa.Array
    ) -> pa.RecordBatch:
        samples = window.take(np.concatenate(rows))
        counts, lengths = np.array([len(row) for row in rows]), _lengths(samples[IDS])
        firsts = np.cumsum(counts) - counts
        totals = np.add.reduceat(lengths, firsts)
        arrays = [
            lists_of(totals, samples[IDS].flatten()),
            lists_of(totals, samples[LABELS].flatten()),
            lists_of(counts, pa.array(lengths, pa.int32())),
            keys,
            samples[POSITION].take(firsts),
            lists_of(counts, samples[POSITION]),
        ]
        return pa.record_batch(arrays, schema=self.schema)


def _labelled(batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
    """Return the sound samples' ids and labels. Without labels or a mask, every id is learnt."""
    batch = ledger.reject_nulls(batch, IDS)
    given = [name for name in (LABELS, *MASKS) if name in batch.schema.names]
    for name in (IDS, *given):
        values = batch[name].flatten()
        bad = _any_of(batch[name], pc.greater(values, 2**31 - 1).fill_null(True))
        bad |= as_mask(pc.not_equal(batch[name].value_lengths(), batch[IDS].value_lengths()))
        reason = f"bad list: '{name}' has a null or too large a number, or not one for each id"
        batch = ledger.drop(batch, bad, "rejected", reason)
    lengths, ids = items_of(batch[IDS])
    labels = ids.to_numpy().astype(np.int32)
    for name in given:
        own = np.repeat(as_mask(batch[name].is_valid()), lengths)
        values = batch[name].flatten().to_numpy()
        labels[own] = values if name == LABELS else np.where(values, labels[own], IGNORED_LABEL)
    arrays = {IDS: lists_of(lengths, ids), LABELS: lists_of(lengths, pa.array(labels))}
    return pa.record_batch(arrays | {KEY: batch[KEY], POSITION: batch[POSITION]})


def _pieces(batch: pa.RecordBatch, length: int) -> pa.RecordBatch:
    lengths = _lengths(batch[IDS])
    counts = np.maximum(1, -(-lengths // length))
    whole = np.repeat(np.arange(len(batch)), counts)
    numbers = np.arange(len(whole)) - (np.cumsum(counts) - counts)[whole]
    sizes = np.minimum(length, lengths[whole] - numbers * length)
    keys = batch[KEY].take(whole)
    arrays = {name: lists_of(sizes, batch[name].flatten()) for name in (IDS, LABELS)}
    arrays[KEY] = pc.if_else(counts[whole] > 1, member_keys(keys, "piece", numbers), keys)
    return pa.record_batch(arrays | {POSITION: batch[POSITION].take(whole)})


def _windows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Regroup samples into windows, whose edges do not depend on how the samples arrive."""
    waiting: list[pa.RecordBatch] = []
    samples = ids = 0
    for batch in batches:
        lengths, start = _lengths(batch[IDS]), 0
        ends = np.cumsum(lengths)
        while start < len(batch):
            stop = WINDOW.stop(ends, start, samples, ids)
            waiting.append(batch[start:stop])
            samples, ids = samples + stop - start, ids + int(lengths[start:stop].sum())
            if stop < len(batch):
                yield pa.concat_batches(waiting)
                waiting, samples, ids = [], 0, 0
            start = stop
    if waiting:
        yield pa.concat_batches(waiting)


def _lengths(lists: pa.Array) -> NDArray[np.int64]:
    return lists.value_lengths().fill_null(0).to_numpy().astype(np.int64)


def _any_of(lists: pa.Array, flags: pa.Array) -> NDArray[np.bool_]:
    """Tell of each list whether one of its items is flagged."""
    lengths, before = _lengths(lists), np.concatenate([[0], np.cumsum(as_mask(flags))])
    ends = np.cumsum(lengths)
    return before[ends] > before[ends - lengths]
