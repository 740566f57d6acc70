"""Applies a dataset's selections to its index, in the order in which a sample meets them."""

import pyarrow as pa

from shardwright.config.curation import DedupColumn
from shardwright.config.dataset import Dataset
from shardwright.core.condition import Condition
from shardwright.core.errors import about
from shardwright.core.samples.columns import empty_batch
from shardwright.index.criteria import check_criterion, with_embedded
from shardwright.index.selection import SampleIndex, Selection
from shardwright.index.selections.budget import WithinBudget
from shardwright.index.selections.decontaminate import EqualToTests, NearToTests
from shardwright.index.selections.minhash import SimilarTexts
from shardwright.index.selections.near import NearDuplicates
from shardwright.index.selections.ngrams import SharesWordsWithTests
from shardwright.index.selections.remove import FinishRemoval, Remove
from shardwright.index.selections.repeats import ExactDuplicates, RepeatedKeys, exactly_compared
from shardwright.index.selections.split import Split
from shardwright.index.selections.top import Top
from shardwright.index.selections.where import Where
from shardwright.storage.build import Build
from shardwright.storage.result.manifest import Curation


def selections(build: Build) -> list[Selection]:
    dataset = build.dataset
    tests, dedup = dataset.decontaminate, dataset.dedup
    asked: list[tuple[type[Selection], object]] = [
        (Remove, dataset.remove),
        (Where, dataset.where),
        (Split, dataset.split),
        (RepeatedKeys, True),
        (EqualToTests, tests and tests.compared.kind == "shared_hash"),
        (NearToTests, tests and tests.near),
        (SharesWordsWithTests, tests and tests.ngram),
        (ExactDuplicates, exactly_compared(dataset)),
        (NearDuplicates, isinstance(dedup, DedupColumn) and dedup.near),
        (SimilarTexts, isinstance(dedup, DedupColumn) and dedup.minhash),
        (FinishRemoval, dataset.remove),
        (Top, dataset.top),
        (WithinBudget, dataset.budget),
    ]
    return [selection(build) for selection, wanted in asked if wanted]


def check_criteria(dataset: Dataset, schema: pa.Schema) -> None:
    """Raise if the columns after the steps do not suit the dataset's selections."""
    schema = with_embedded(dataset, schema)
    if dataset.where:
        with about("where"):
            Condition(dataset.where).holds(empty_batch(schema))
    for setting, criterion in dataset.criteria:
        with about(setting):
            check_criterion(schema, criterion)


def select(index: SampleIndex) -> Curation:
    """Drop what is not to be written, give the rest their splits, and sum up the curation."""
    for part, start in zip(index.parts, index.columns.starts.tolist(), strict=False):
        if rejected := part.added.get("rejected"):  # `embed` could not decode them
            reasons = pa.array([reason for _, reason in rejected])
            index.drop([start + row for row, _ in rejected], "rejected", reasons)
    _warn_of_empty_fields(index)
    curation = Curation(left_out=0)
    for selection in selections(index.build):
        before = index.dropped
        selection.apply(index)
        if selection.curates:
            curation["left_out"] += index.dropped - before
    if index.cut:
        curation["top"] = index.cut
    return curation


def _warn_of_empty_fields(index: SampleIndex) -> None:
    """JSON has no schema, so only the data shows that a field's name is misspelt."""
    for setting, criterion in dict.fromkeys(index.build.dataset.criteria):
        if "." in criterion.column and criterion.column not in index.schema.names:
            batches = index.columns.scan({"value": criterion.stored})
            if all(batch["value"].null_count == len(batch) for batch in batches):
                index.warnings.append(f"{setting}: no sample has a value for '{criterion.column}'.")
