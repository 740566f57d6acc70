"""What the records hold under each name: counted for one file, then joined for all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from shardwright.core.samples.columns import cells
from shardwright.core.samples.images import sniff
from shardwright.formats.tfrecord.decoder import Column, decode
from shardwright.formats.tfrecord.framing import read_blocks
from shardwright.formats.tfrecord.wire import BYTES
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BuildError

SNIFFED = 8
"""How many values of each block are looked at for an image's signature."""


@dataclass
class Seen:
    kinds: dict[int, Any] = field(default_factory=dict)
    """Each kind, and where it first occurs: a record's number or, once joined, a description."""
    several: bool = False
    """Whether any cell has more than one value."""
    binary: bool = False
    """Whether any value is not UTF-8."""
    formats: Counter[str] = field(default_factory=Counter)
    """The image formats in a sample of the values; "" stands for anything else."""

    def add(self, column: Column, first: int) -> None:
        for kind, own in column.kinds.items():
            if kind not in self.kinds:
                self.kinds[kind] = first + int(column.row_of_each_cell()[own.numbers[0]])
            self.several |= bool(own.counts.max() > 1)
            if kind == BYTES:
                self.binary = self.binary or not _is_text(own.values)
                self.formats.update(sniff(v) or "" for v in cells(own.values[:SNIFFED]) if len(v))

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


def survey_file(path: str) -> dict[str, Any]:
    found: dict[tuple[str, bool], Seen] = {}
    fault = None
    for block in read_blocks(path):
        decoded = decode(block)
        for name, column in decoded.columns.items():
            found.setdefault(name, Seen()).add(column, block.first)
        if decoded.rejected and not fault:
            row, reason = min(decoded.rejected.items())
            fault = f"record {block.first + row}: {reason}"
    features = [
        [*name, list(seen.kinds.items()), seen.several, seen.binary, seen.formats]
        for name, seen in found.items()
    ]
    return {"features": features, "fault": fault}


def join_surveys(facts: Sequence[tuple[Input, Any]]) -> dict[tuple[str, bool], Seen]:
    found: dict[tuple[str, bool], Seen] = {}
    for item, survey in facts:
        for name, is_list, kinds, several, binary, formats in survey["features"]:
            seen = found.setdefault((name, is_list), Seen())
            for kind, record in kinds:
                seen.kinds.setdefault(kind, f"{item.origin} (record {record})")
            seen.several |= several
            seen.binary |= binary
            seen.formats.update(formats)
    if not found:
        faults = (f"{item.origin}, {survey['fault']}" for item, survey in facts if survey["fault"])
        raise BuildError(
            f"No record has a feature ({next(faults, 'the files are empty, or their records')}). "
            "Check `source.files`: the records must be `Example` or `SequenceExample`."
        )
    return found
