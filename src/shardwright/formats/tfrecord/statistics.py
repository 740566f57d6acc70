"""Statistics of what the records hold under each name: taken for one file, then merged for all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import pyarrow as pa

from shardwright.core.samples.columns import cells
from shardwright.core.samples.images import sniff
from shardwright.formats.tfrecord.decoder import DecodedBlock, FeatureColumn, FeatureId
from shardwright.formats.tfrecord.wire import BYTES
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BuildError

SNIFFED = 8
"""How many values of each block are looked at for an image's signature."""


class RecordTypes(TypedDict):
    """The statistics of one file, as they are cached."""

    features: list[tuple[str, bool, list[tuple[int, int | str]], bool, bool, dict[str, int]]]
    """Each has the members of its `FeatureId`, and then those of its `FeatureStatistics`."""
    fault: str | None
    """The first record that cannot be decoded, and why."""


@dataclass
class FeatureStatistics:
    kinds: dict[int, int | str] = field(default_factory=dict)
    """Each kind, and where it first occurs: a record's number or, once merged, a description."""
    several: bool = False
    """Whether any cell has more than one value."""
    binary: bool = False
    """Whether any value is not UTF-8."""
    formats: Counter[str] = field(default_factory=Counter)
    """The image formats in a sample of the values; "" stands for anything else."""

    def add(self, column: FeatureColumn, first_record: int) -> None:
        for kind, own in column.kinds.items():
            if kind not in self.kinds:
                self.kinds[kind] = first_record + int(column.row_of_each_cell()[own.numbers[0]])
            self.several |= bool(own.counts.max() > 1)
            if kind == BYTES:
                self.binary = self.binary or not _is_text(own.values)
                sample = filter(len, cells(own.values[:SNIFFED]))
                self.formats.update(sniff(value) or "" for value in sample)

    @property
    def image_format(self) -> str | None:
        """The commonest format, if most values are images."""
        if 2 * self.formats[""] >= self.formats.total():
            return None
        return max(sorted(self.formats.keys() - {""}), key=self.formats.__getitem__)


def _is_text(values: pa.Array) -> bool:
    try:
        values.cast(pa.string())
    except pa.ArrowInvalid:
        return False
    return True


class FileStatistics:
    def __init__(self) -> None:
        self._features: dict[FeatureId, FeatureStatistics] = {}
        self._fault: str | None = None

    def add(self, block: DecodedBlock) -> None:
        for feature, column in block.columns.items():
            self._features.setdefault(feature, FeatureStatistics()).add(column, block.first)
        if block.rejected and not self._fault:
            row, reason = min(block.rejected.items())
            self._fault = f"record {block.first + row}: {reason}"

    def to_json(self) -> RecordTypes:
        return {
            "features": [
                (*feature, list(seen.kinds.items()), seen.several, seen.binary, seen.formats)
                for feature, seen in self._features.items()
            ],
            "fault": self._fault,
        }


def merge_statistics(
    inferred: Sequence[tuple[Input, RecordTypes]],
) -> dict[FeatureId, FeatureStatistics]:
    merged: dict[FeatureId, FeatureStatistics] = {}
    for item, types in inferred:
        for name, is_list, kinds, several, binary, formats in types["features"]:
            seen = merged.setdefault((name, is_list), FeatureStatistics())
            for kind, record in kinds:
                seen.kinds.setdefault(kind, f"{item.origin} (record {record})")
            seen.several |= several
            seen.binary |= binary
            seen.formats.update(formats)
    if not merged:
        faults = (f"{item.origin}, {types['fault']}" for item, types in inferred if types["fault"])
        raise BuildError(
            f"No record has a feature ({next(faults, 'the files are empty, or their records')}). "
            "Check `source.files`: the records must be `Example` or `SequenceExample`."
        )
    return merged
