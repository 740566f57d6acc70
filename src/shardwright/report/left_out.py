"""Picks dropped samples to show: examples of each reason, matches, and both sides of a cut."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.curation import Criterion
from shardwright.core import examples
from shardwright.core.samples.columns import as_mask
from shardwright.core.samples.hashing import seeded
from shardwright.index.columns import TestSet
from shardwright.index.dropped import all_drops, kinds_of
from shardwright.report.cards import Card, card_of
from shardwright.report.charts import Histogram, figure, histogram
from shardwright.report.sample_reader import SampleReader
from shardwright.storage.result.manifest import Manifest, Reason

SHOWN, REASONS_SHOWN, PARTS_ASKED = 6, 12, 12

Kind = tuple[str, str]
"""An outcome, and a kind of reason."""


@dataclass(frozen=True)
class ShownSample:
    """A sample with a line about it, and the sample that it matched, if any."""

    card: Card
    reason: str
    match: Card | None = None
    match_from: str = ""


@dataclass(frozen=True)
class Threshold:
    column: str
    cut: float
    chart: Histogram
    above: list[ShownSample]
    below: list[ShownSample]


def dropped_samples(reader: SampleReader, manifest: Manifest) -> dict[Kind, list[ShownSample]]:
    """Pick a few samples for each kind of reason. One too broken to become a row is not shown."""
    reasons = manifest["reasons"][:REASONS_SHOWN]
    return _before_storing(reader, reasons) | _after_storing(reader, reasons)


def _before_storing(
    reader: SampleReader, reasons: Sequence[Reason]
) -> dict[Kind, list[ShownSample]]:
    """Pick among the examples that `convert` kept of the samples that it dropped.

    They come from some inputs at random, and from the first with each reason, as it may be rare.
    """
    having = np.flatnonzero(["examples" in part.meta for part in reader.parts])
    firsts = {(r["examples"][0]["input"], r["examples"][0]["split"]) for r in reasons}
    known = (n for n in having.tolist() if (reader.parts[n].name, reader.parts[n].split) in firsts)
    asked = dict.fromkeys([*reader.draw(having, PARTS_ASKED).tolist(), *known])
    found: dict[Kind, list[list[examples.Example]]] = defaultdict(list)
    wanted = {(reason["outcome"], reason["kind"]) for reason in reasons}
    for number in asked:
        own = list(examples.from_table(reader.parts[number].table("examples")))
        for kind in wanted.intersection(example.kind for example in own):
            if len(found[kind]) < SHOWN:
                found[kind].append([example for example in own if example.kind == kind])
    shown = {}
    for kind, by_input in found.items():
        in_turns = [one for turn in zip_longest(*by_input) for one in turn if one]
        shown[kind] = [ShownSample(card_of(one.row), one.reason) for one in in_turns[:SHOWN]]
    return shown


def _after_storing(
    reader: SampleReader, reasons: Sequence[Reason]
) -> dict[Kind, list[ShownSample]]:
    """Pick among the stored samples that were left out, each with the sample that it matched."""
    drawn: dict[Kind, list[dict[str, Any]]] = defaultdict(list)
    for drops in _late_drops(reader):
        draws = seeded(drops["sample"].to_numpy().astype(np.uint64)[:, None], 0, "report")
        drops, kinds = drops.append_column("draw", pa.array(draws)), kinds_of(drops["reason"])
        for outcome, kind in ((reason["outcome"], reason["kind"]) for reason in reasons):
            alike = np.flatnonzero(
                as_mask(pc.and_(pc.equal(kinds, kind), pc.equal(drops["outcome"], outcome)))
            )
            if len(alike):
                own = drawn[outcome, kind]
                own += drops.take(alike[np.argsort(draws[alike])[:SHOWN]]).to_pylist()
                own[:] = sorted(own, key=lambda drop: drop["draw"])[:SHOWN]
    for own in drawn.values():
        own.sort(key=lambda drop: drop["cosine"] or 0)

    def test_set(drop: dict[str, str]) -> str | None:
        name = drop.get("match_dataset")
        return None if name == reader.build.name else name

    everything = list(chain(*drawn.values()))
    matches = (drop["match"] for drop in everything if not test_set(drop))
    cards = _cards(reader, [*(drop["sample"] for drop in everything), *matches])
    tests = {name: TestSet(reader.build, name) for name in set(map(test_set, everything)) if name}

    def show(drop: dict[str, Any]) -> ShownSample:
        if name := test_set(drop):
            match = card_of(tests[name].row(drop["match"]))
            return ShownSample(cards[drop["sample"]], drop["reason"], match, f"in {name}")
        return ShownSample(
            cards[drop["sample"]], drop["reason"], cards.get(drop["match"]), "its twin"
        )

    return {
        kind: [show(drop) for drop in drops if drop["sample"] in cards]
        for kind, drops in drawn.items()
    }


def threshold(reader: SampleReader, manifest: Manifest) -> Threshold | None:
    """Chart the scores of `top` and pick the samples next to its cut, if it made one."""
    top, summary = reader.build.dataset.top, manifest.get("curation")
    cut = summary["top"]["cut"] if summary and "top" in summary else None
    if top is None or cut is None:
        return None
    batches = reader.index.scan({"score": Criterion(top.column, "score")})
    floats = (batch["score"].cast(pa.float64(), safe=False) for batch in batches)
    scores = np.concatenate([values.to_numpy(zero_copy_only=False) for values in floats])
    kept = np.flatnonzero(reader.written_to("train"))
    outranked = (drops["sample"].filter(drops["score"].is_valid()) for drops in _late_drops(reader))
    lost = np.concatenate([kept[:0], *outranked])
    if not len(kept):
        return None
    above = kept[np.argsort(scores[kept], kind="stable")[:SHOWN]]
    below = lost[np.argsort(-scores[lost], kind="stable")[:SHOWN]]
    cards = _cards(reader, [*above, *below])

    def shown(samples: Iterable[int]) -> list[ShownSample]:
        return [
            ShownSample(cards[n], f"{top.column} {figure(scores[n])}")
            for n in samples
            if n in cards
        ]

    chart = histogram(scores[np.concatenate([kept, lost])], cut)
    return Threshold(top.column, cut, chart, shown(above), shown(below))


def _late_drops(reader: SampleReader) -> Iterator[pa.RecordBatch]:
    """Yield the drops of the samples that were stored."""
    return (drops.filter(drops["sample"].is_valid()) for drops in all_drops(reader.build))


def _cards(reader: SampleReader, samples: Iterable[int | None]) -> dict[int, Card]:
    wanted = np.array([number for number in samples if number is not None], np.int64)
    return {
        number: card_of(batch.slice(row, 1))
        for numbers, batch in reader.fetch(wanted)
        for row, number in enumerate(numbers.tolist())
    }
