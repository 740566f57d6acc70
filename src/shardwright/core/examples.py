"""Keeps the first few samples that an input lost for each kind of reason, for the report."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from shardwright.core.samples.columns import KEY, POSITION

PER_KIND, MAX_KINDS, MAX_ROW_BYTES = 4, 10, 8 << 20
STORED = pa.schema({"outcome": pa.string(), "reason": pa.string(), "row": pa.large_binary()})


class Example(NamedTuple):
    outcome: str
    reason: str
    row: pa.RecordBatch
    """With the columns that it had when it was dropped."""

    @property
    def kind(self) -> tuple[str, str]:
        return self.outcome, self.reason.partition(": ")[0]

    @property
    def place(self) -> tuple[int, str]:
        return self.row[POSITION][0].as_py(), self.row[KEY][0].as_py() or ""


class Examples:
    def __init__(self) -> None:
        self._kinds: dict[tuple[str, str], dict[tuple[int, str], Example]] = {}

    def __iter__(self) -> Iterator[Example]:
        for kind in sorted(self._kinds):
            yield from self._kinds[kind].values()  # `offer` keeps them in order

    def offer(self, example: Example) -> None:
        """Keep the example if it is among the first of its kind. Only then is its row copied."""
        some, place = self._kinds.get(example.kind, {}), example.place
        if (len(some) == PER_KIND and place > max(some)) or example.row.nbytes > MAX_ROW_BYTES:
            return
        some[place] = example._replace(row=example.row.take([0]))
        self._kinds[example.kind] = dict(sorted(some.items())[:PER_KIND])
        if len(self._kinds) > MAX_KINDS:
            del self._kinds[max(self._kinds, key=lambda kind: min(self._kinds[kind]))]

    def to_table(self) -> pa.Table:
        rows = [one._asdict() | {"row": _serialized(one.row)} for one in self]
        return pa.Table.from_pylist(rows, STORED)


def _serialized(row: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, row.schema) as writer:
        writer.write_batch(row)
    return sink.getvalue().to_pybytes()


def from_table(table: pa.Table) -> Iterator[Example]:
    for one in table.to_pylist():
        yield Example(
            one["outcome"], one["reason"], pa.ipc.open_stream(one["row"]).read_next_batch()
        )
