"""Profiles each split: how its values are spread, and some of its samples."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardwright.config.step import IDS, LABELS, SEQ_LENGTHS
from shardwright.core.samples import columns, measures
from shardwright.core.samples.containers import BadMedia
from shardwright.core.samples.images import BadImage, open_image
from shardwright.core.samples.measures import RANK, ROW, WORDS
from shardwright.core.samples.notes import Notes
from shardwright.report.cards import Card, card_of, files_in
from shardwright.report.charts import ClassBalance, Floats, Histogram, balance, figure, histogram
from shardwright.report.sample_reader import SampleReader
from shardwright.report.tokens import Decoder, has_labels, token_counts

MOST_MEASURED = 200_000
MOST_OPENED, BYTES_OPENED = 500, 24 << 20
"""Sizes and durations are in a file's header, so only some samples of each split are opened."""
CARDS, CARDS_OF_OTHERS = 12, 6
MOST_WORDS = 1000
"""Text with more different values is no category."""


@dataclass(frozen=True)
class Distribution:
    column: str
    unit: str
    measured: int
    """How many samples it comes from."""
    nulls: int
    chart: Histogram | ClassBalance | None

    @property
    def constant(self) -> str | None:
        """The one value that all have, which needs no chart."""
        if self.nulls or not self.chart:
            return None
        if isinstance(self.chart, Histogram):
            return figure(self.chart.least) if self.chart.least == self.chart.most else None
        only, *others = self.chart.bars
        return f'"{only.label}"' if only and not others else None


@dataclass(frozen=True)
class SplitProfile:
    distributions: list[Distribution]
    cards: list[Card]


def profile_split(
    reader: SampleReader, decoder: Decoder, split: str, size: int, first: bool
) -> SplitProfile:
    """Chart a split's columns, and draw a few of its samples. `size` is that of its shards."""
    written, shown = reader.written_to(split), CARDS if first else CARDS_OF_OTHERS
    stored = set(reader.output.content_columns())
    # What `embed` adds is not there when the parts are measured.
    added = [f for f in reader.columns if f.name not in stored and columns.is_number(f.type)]
    opened = added + [f for f in reader.columns if columns.medium(f)]
    labelled = has_labels(reader.columns)
    samples = np.flatnonzero(written)
    affordable = min(MOST_OPENED, BYTES_OPENED * len(samples) // max(size, 1))
    drawn = reader.draw(samples, max(shown, affordable) if opened or labelled else shown)

    cards, fetched = {}, 0
    found: dict[tuple[str, str], list[float]] = defaultdict(list)
    for numbers, batch in reader.fetch(drawn):
        fetched += len(batch)
        for row in np.flatnonzero(np.isin(numbers, drawn[:shown])):
            cards[numbers[row]] = card_of(batch.slice(row, 1), decoder)
        for name, unit, value in token_counts(batch) if labelled else ():
            found[name, unit].append(value)
        for field in opened:
            for unit, value in _from_files(field, batch[field.name], "duration" in stored):
                found[field.name, unit].append(value)
    distributions = [_numbers(*about, np.array(values), fetched) for about, values in found.items()]
    distributions += _measured(reader, written)
    distributions.sort(key=lambda one: not isinstance(one.chart, ClassBalance))
    return SplitProfile(
        distributions, [cards[number] for number in drawn[:shown] if number in cards]
    )


def _from_files(field: pa.Field, cells: pa.Array, timed: bool) -> Iterator[tuple[str, float]]:
    """Yield a unit and a value for each number, image and sound among a few fetched cells."""
    if columns.is_number(field.type):
        yield from (("", value) for value in measures.measure(cells).fill_null(np.nan).to_pylist())
    for kind, data in files_in(field, cells):
        if kind == "image":
            with suppress(BadImage):
                width, height = open_image(data).size
                yield "shorter side, in pixels", min(width, height)
                yield "aspect, width by height", width / height
        elif kind == "audio" and not timed:
            with suppress(ImportError, BadMedia):  # PyAV is an extra
                from shardwright.core.samples.ffmpeg import sound_seconds

                yield "duration, in seconds", sound_seconds(data)


def _measured(reader: SampleReader, written: np.ndarray) -> Iterator[Distribution]:
    """Chart the measures that the parts store.

    They are thinned alike, so each sample has the same chance to count, however large its input.
    """
    masks = reader.by_part(written)
    pairs = [(part, own) for part, own in zip(reader.parts, masks, strict=True) if own.any()]
    times = max(measures.halvings(part.samples) for part, _ in pairs)
    times = max(times, measures.halvings(int(np.count_nonzero(written)), MOST_MEASURED))
    tables = []
    for part, own in pairs:
        table = part.table("measures")
        if times or not own.all():
            drawn = measures.survives(table[RANK].to_numpy(), times)
            table = table.filter(drawn & own[table[ROW].to_numpy()])
        tables.append(table)
    table = pa.concat_tables(tables).combine_chunks()
    if not len(table):
        return
    stored = map(reader.output.schema.field, reader.output.content_columns())
    for number, (path, field) in enumerate(measures.measured_fields(stored)):
        name, values = ".".join(path), table[str(number)].fill_null(np.nan).to_numpy()
        if name == LABELS and has_labels(reader.columns):  # they are as long as the ids
            continue
        words = table[f"{WORDS} {number}"] if field.type == pa.string() else None
        if counts := _classes(field, values, words):
            yield Distribution(name, "", len(values), int(np.isnan(values).sum()), balance(counts))
        elif (unit := _unit(field)) is None:
            yield Distribution(name, "", len(values), int(np.isnan(values).sum()), None)
        else:
            yield _numbers(name, unit, values, len(values))


def _classes(field: pa.Field, values: Floats, words: pa.ChunkedArray | None) -> dict[str, int]:
    """Count the samples of each class. The result is empty for a column that is no category."""
    present = values[~np.isnan(values)]
    if words is not None:
        if len(words) - words.null_count != len(present):  # some are too long to be words
            return {}
        found = words.drop_null().value_counts()
        repeat = field.name == "bucket" or len(found) <= len(present) // 2
        if len(found) > MOST_WORDS or not repeat:
            return {}
        return {word["values"]: word["counts"] for word in found.to_pylist()}
    names = ["false", "true"] if pa.types.is_boolean(field.type) else columns.class_names(field)
    if not names or columns.is_list(field.type):
        return {}
    counts = Counter(dict.fromkeys(names, 0))
    for value, count in zip(*np.unique(present.astype(np.int64), return_counts=True), strict=True):
        counts[names[value] if 0 <= value < len(names) else f"no class ({value})"] += int(count)
    return counts


def _unit(field: pa.Field) -> str | None:
    """Name what is measured of a column's cells, or return None if that says nothing."""
    if columns.is_number(field.type):
        return ""
    if pa.types.is_list(field.type):
        if columns.is_list(field.type.value_type):
            return "length, in rows"
        units = {IDS: "length, in tokens", SEQ_LENGTHS: "samples in a row"}
        return units.get(field.name, "length, in items")
    if Notes.of(field).free_json:
        return None
    return {pa.string(): "length, in characters", pa.binary(): "size, in bytes"}.get(field.type)


def _numbers(column: str, unit: str, values: Floats, measured: int) -> Distribution:
    finite = values[np.isfinite(values)].astype(np.float64)
    chart = histogram(finite) if len(finite) else None
    return Distribution(column, unit, measured, int(np.isnan(values).sum()), chart)
