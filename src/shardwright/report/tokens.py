"""Turns token ids back into text, and tells which parts of it are trained on."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from shardwright.config.step import IDS, IGNORED_LABEL, LABELS, SEQ_LENGTHS
from shardwright.core.samples.columns import is_list
from shardwright.core.samples.notes import Notes
from shardwright.storage.build import Build
from shardwright.storage.cache.models import model_folder

if TYPE_CHECKING:
    from shardwright.steps.tokenize.token_file import TokenFile

MOST_SEQUENCES, MOST_RUNS = 3, 12
RUN_EDGE = 80
"""Of a long run of tokens, so many are shown at each end."""


@dataclass(frozen=True)
class Run:
    text: str
    trained: bool


class Decoder:
    """Decodes the columns whose ids come from a tokenizer that the dataset knows."""

    def __init__(self, build: Build, columns: pa.Schema) -> None:
        self._tokenizers: dict[str, TokenFile] = {}
        noted = {field.name: Notes.of(field).tokenizer for field in columns if _holds_ids(field)}
        for model in build.dataset.tokenizers() if any(noted.values()) else ():
            from shardwright.steps.tokenize import token_file  # it needs an extra

            tokenizer = token_file.TokenFile(Path(model_folder(build.cache, model)))
            for name, note in noted.items():
                if note and note["vocabulary"] == tokenizer.vocabulary:
                    self._tokenizers[name] = tokenizer

    @property
    def columns(self) -> set[str]:
        """The columns for which the text stands."""
        return {*self._tokenizers, *([LABELS] if IDS in self._tokenizers else [])}

    def sequences(self, row: pa.RecordBatch) -> Iterator[list[Run]]:
        """Yield the text of one row's ids: of the first few samples, if it is packed."""
        for name, tokenizer in self._tokenizers.items():
            ids = row[name][0].as_py() or []
            if not all(number is not None and 0 <= number < 2**32 for number in ids):
                continue
            labels = _list(row, LABELS) if name == IDS else []
            trained = [label != IGNORED_LABEL for label in labels]
            if len(trained) != len(ids):
                trained = [False] * len(ids)
            start = 0
            for length in (_list(row, SEQ_LENGTHS) or [len(ids)])[:MOST_SEQUENCES]:
                own = slice(start, start + length)
                yield _runs(tokenizer, ids[own], trained[own])
                start += length


def token_counts(batch: pa.RecordBatch) -> Iterator[tuple[str, str, float]]:
    """Yield a column, a unit and a value for each packed sample, and for each row with labels."""
    for number in range(len(batch)):
        row = batch.slice(number, 1)
        for length in _list(row, SEQ_LENGTHS):
            yield SEQ_LENGTHS, "a packed sample's length, in tokens", length
        if labels := _list(row, LABELS):
            yield (
                LABELS,
                "trained tokens, in percent",
                100 * np.mean(np.array(labels) != IGNORED_LABEL),
            )


def has_labels(columns: pa.Schema) -> bool:
    return all(name in columns.names and _holds_ids(columns.field(name)) for name in (IDS, LABELS))


def _holds_ids(field: pa.Field) -> bool:
    return is_list(field.type) and pa.types.is_integer(field.type.value_type)


def _list(row: pa.RecordBatch, name: str) -> list[int]:
    if name not in row.schema.names or not _holds_ids(row.schema.field(name)):
        return []
    return row[name].flatten().drop_null().to_pylist()


def _runs(tokenizer: "TokenFile", ids: list[int], trained: list[bool]) -> list[Run]:
    runs: list[Run] = []
    for flag, pairs in groupby(zip(ids, trained, strict=True), key=lambda pair: pair[1]):
        if len(runs) == MOST_RUNS:
            return [*runs, Run(" …", False)]
        own = [number for number, _ in pairs]
        pieces = [own] if len(own) <= 2 * RUN_EDGE else [own[:RUN_EDGE], own[-RUN_EDGE:]]
        runs.append(Run(" … ".join(map(tokenizer.decode, pieces)), flag))
    return runs
