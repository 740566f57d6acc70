"""Settings that choose among a whole dataset's samples."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, model_validator

from shardwright.config.base import Count, Local, Name, Names, Settings, mistake
from shardwright.config.splits import SplitName

KEY = "__key__"
Share = Annotated[float, Field(gt=0, lt=1)]
Cosine = Annotated[float, Field(strict=True, gt=0, le=1)]


class Criterion(NamedTuple):
    """A column or nested field that a selection goes by, and what it takes the values for."""

    column: str
    kind: Literal[
        "hash", "shared_hash", "value", "category", "score", "vector", "signature", "words"
    ]
    """A `shared_hash` also compares with that of another dataset, whose type may differ."""

    @property
    def stored(self) -> "Criterion":
        """What a part holds for it. Several kinds are read from the plain values."""
        return self._replace(kind="value") if self.kind in ("category", "score", "vector") else self

    def __str__(self) -> str:
        return f"{self.stored.kind} of {self.column}"


Criteria = list[tuple[str, Criterion]]
"""Each with the key of the config that names it."""


class Remove(Settings):
    """Lists samples to take out of the dataset."""

    file: Annotated[Name, Local(os.path.basename)]
    """Text with one value a line, or a CSV, JSON, `.npy` or Parquet file. It is held in memory, at
    21 bytes a value, and three times that while it loads."""
    column: Name = KEY
    """The column of the samples whose values it lists. Keys may be spelt as in a shard."""

    @property
    def path(self) -> str:
        return os.path.expanduser(self.file)

    def criteria(self) -> Criteria:
        return [("column", Criterion(self.column, "value"))]


def _file_alone(value: Any) -> Any:
    return {"file": value} if isinstance(value, str) else value


class Split(Settings):
    """Moves shares of `train` to other splits."""

    shares: dict[SplitName, Share]
    """A map from each other split to its share: `{validation: 0.01}`."""
    group: Name | None = None
    """A column. Samples with one value in it stay on one side. By default, those that `load` the
    same file do. A null goes by the sample's key."""
    stratify: Name | None = None
    """A column. Each of its values gets the shares, to within one sample or group."""

    def criteria(self) -> Criteria:
        named = {"group": self.group, "stratify": self.stratify}
        return [(key, Criterion(name, "category")) for key, name in named.items() if name]

    def cache_key_fields(self, *leave_out: str) -> Any:
        """The short form, where that says it all."""
        return super().cache_key_fields() if self.group or self.stratify else self.shares

    @model_validator(mode="after")
    def _train_keeps_some(self) -> "Split":
        if "train" in self.shares or sum(self.shares.values()) >= 1:
            raise mistake("", "list only the other splits, with shares that sum below 1.")
        return self


def _shares_alone(value: Any) -> Any:
    if not isinstance(value, dict) or not value:
        return value or None
    settings = (value.get(key, 0) for key in Split.model_fields)
    is_short = all(isinstance(setting, int | float) for setting in settings)
    return {"shares": value} if is_short else value


class Window(Settings):
    """Shuffles within windows of inputs, so that a new input changes few shards."""

    window: Count
    """About how many inputs are mixed with each other."""


RemoveOrFile = Annotated[Remove | None, BeforeValidator(_file_alone, str | Remove | None)]
SplitOrShares = Annotated[
    Split | None, BeforeValidator(_shares_alone, dict[SplitName, Share] | Split | None)
]


class DedupColumn(Settings):
    """Finds duplicates by one column."""

    column: Name
    """The column to compare, as it is after the steps and `embed`."""
    near: Cosine | None = None
    """The column holds vectors, and a sample with at least this cosine to a kept one is a
    duplicate. Without it or `minhash`, values must be equal. Vectors have one length. Planning
    takes 4 bytes a number in `work_dir`, and is slow where that does not fit in memory."""
    minhash: Annotated[float, Field(strict=True, gt=0, le=1)] | None = None
    """The column holds text, and a sample whose word 5-grams have at least this Jaccard similarity
    with those of a kept one is a duplicate. 0.8 is usual. A text is compared with up to 16 kept
    ones in each band. It takes 512 bytes in the cache, and about 700 more while planning."""
    prefer: Name | None = None
    """A column of numbers. After a copy outside `train`, the one with the highest stays."""

    @property
    def compared(self) -> Criterion:
        if self.minhash:
            return Criterion(self.column, "signature")
        return Criterion(self.column, "vector" if self.near else "hash")

    def criteria(self) -> Criteria:
        prefer = [("prefer", Criterion(self.prefer, "score"))] if self.prefer else []
        return [("column", self.compared), *prefer]

    @model_validator(mode="after")
    def _one_method(self) -> "DedupColumn":
        if self.near and self.minhash:
            raise mistake("minhash", "compares texts, and `near` vectors. Remove one of them.")
        return self


class Decontaminate(Settings):
    """Filters out the samples of `train` that match a sample of a test set."""

    against: Annotated[Names, Field(min_length=1)]
    """Other datasets of this config, which are built first. All their splits count."""
    column: Name
    """The column to compare, which both sides have."""
    near: Cosine | None = None
    """The column holds vectors, which match from this cosine on. Without it or `ngram`, values must
    be equal. Time grows with samples times test samples."""
    ngram: Count | None = None
    """The column holds text, which matches if it shares this many words in a row, whatever their
    case and punctuation. 13 is usual. Each build reads up to 4 bytes for every word, and holds a
    test set at about 60 bytes a word."""

    @property
    def compared(self) -> Criterion:
        if self.ngram:
            return Criterion(self.column, "words")
        return Criterion(self.column, "vector" if self.near else "shared_hash")

    def criteria(self) -> Criteria:
        return [("column", self.compared)]

    @model_validator(mode="after")
    def _one_method(self) -> "Decontaminate":
        if self.near and self.ngram:
            raise mistake("ngram", "compares texts, and `near` vectors. Remove one of them.")
        return self


class Top(Settings):
    """Keeps the best of `train`, among what `decontaminate` and `dedup` leave."""

    column: Name
    """A column of numbers. The highest are kept, ties go by key, and null and NaN never count.
    Decimals, and numbers in JSON text, are compared as float64."""
    share: Annotated[float, Field(strict=True, gt=0, le=1)] | None = None
    """How much to keep, rounded up to a whole sample: 0.3 is 30%."""
    count: Count | None = None
    """How many to keep, in place of `share`."""

    def criteria(self) -> Criteria:
        return [("column", Criterion(self.column, "score"))]

    @model_validator(mode="after")
    def _one_amount(self) -> "Top":
        if self.share is None and self.count is None:
            raise mistake("share", "is required, or else `count`. Say how much to keep.")
        if self.share and self.count:
            raise mistake("count", "cannot go with `share`. Remove one of them.")
        return self


class Budget(Settings):
    """The size of a mix's `train`. Each dataset is thinned or repeated to its share of that.

    All of a dataset that is thinned is converted into the cache. To spare the disk, thin it first
    in a mix without a budget.
    """

    tokens: Count | None = None
    """How many ids in `input_ids`."""
    samples: Count | None = None
    """How many samples, in place of `tokens`."""

    @property
    def unit(self) -> str:
        return "tokens" if self.tokens else "samples"

    def divided(self, weights: Mapping[str, float]) -> dict[str, float]:
        total = self.tokens or self.samples or 0
        return {name: total * weight / sum(weights.values()) for name, weight in weights.items()}

    @model_validator(mode="after")
    def _one_amount(self) -> "Budget":
        if (self.tokens is None) == (self.samples is None):
            raise mistake("", "needs either `tokens` or `samples`. Give one of them.")
        return self
