"""Protobuf's length-prefixed fields, read from thousands of messages at once with NumPy."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]

NOWHERE = 1 << 40
"""A length that overruns any message."""
FEW = 24
"""For fewer messages than this, a Python loop is quicker than a NumPy step."""


class Spans(NamedTuple):
    """Ranges of bytes, in ascending order."""

    starts: Numbers
    ends: Numbers

    def pick(self, which: Any) -> "Spans":
        return Spans(self.starts[which], self.ends[which])


class Fields(NamedTuple):
    """All fields of several messages, in order."""

    counts: Numbers
    """How many each message has."""
    tags: NDArray[np.uint8]
    contents: Spans


class Buffer:
    """Reads fields out of some bytes, safely at any position. Callers check where they end."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._bytes = np.frombuffer(data, np.uint8)
        self._arrow = pa.py_buffer(data)

    def field(self, at: Numbers) -> tuple[NDArray[np.uint8], Spans]:
        """Read the tag and the content of the field at each position."""
        tags = self._bytes.take(at, mode="clip")
        first = self._bytes[1:].take(at, mode="clip")
        starts, lengths = at + 2, first.astype(np.int64)
        longer = np.flatnonzero(first > 0x7F)
        for shift in (7, 14, 21, 28):
            if not len(longer):
                break
            more = self._bytes.take(starts[longer], mode="clip").astype(np.int64)
            lengths[longer] += (more - 1) << shift  # the 1 cancels the last byte's high bit
            starts[longer] += 1
            longer = longer[more > 0x7F]
        lengths[longer] = NOWHERE
        return tags, Spans(starts, starts + lengths)

    def fields(self, messages: Spans) -> Fields:
        """Find all fields, in all messages together. A last field may overrun its message."""
        counts = np.zeros(len(messages.starts), np.int64)
        active = np.flatnonzero(messages.starts < messages.ends)
        at, ends = messages.pick(active)
        steps = []
        while len(active) >= FEW:
            steps.append((active, at))
            at = self.field(at)[1].ends
            going = at < ends
            if not going.all():
                counts[active] = len(steps)
                active, at, ends = active[going], at[going], ends[going]
        tails = [self._walk(*span) for span in zip(at.tolist(), ends.tolist(), strict=True)]
        counts[active] = [len(steps) + len(tail) for tail in tails]

        firsts = np.cumsum(counts) - counts
        positions = np.empty(counts.sum(), np.int64)
        for step, (which, places) in enumerate(steps):
            positions[firsts[which] + step] = places
        for first, tail in zip(firsts[active] + len(steps), tails, strict=True):
            positions[first : first + len(tail)] = tail
        return Fields(counts, *self.field(positions))

    def _walk(self, at: int, end: int) -> list[int]:
        """Find where each field of one message starts."""
        data, positions = self._data, []
        while at < end:
            positions.append(at)
            length = shift = 0
            for byte in data[at + 1 : at + 6]:
                length |= (byte & 0x7F) << shift
                shift += 7
                if byte < 0x80:
                    break
            else:
                break
            at += 1 + shift // 7 + length
        return positions

    def strings(self, spans: Spans) -> pa.Array:
        """Copy each span, by taking every other cell of an array that also covers the gaps."""
        offsets = np.zeros(2 * len(spans.starts) + 1, np.int32)
        offsets[1::2], offsets[2::2] = spans
        buffers = [None, pa.py_buffer(offsets), self._arrow]
        cells = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
        return cells.take(np.arange(1, len(cells), 2))

    def joined(self, spans: Spans) -> NDArray[np.uint8]:
        """Copy the spans' bytes, end to end."""
        size = int((spans.ends - spans.starts).sum())
        return np.frombuffer(self.strings(spans).buffers()[2] or b"", np.uint8, size)

    def varints(self, spans: Spans) -> tuple[Numbers, Numbers, Flags]:
        """Decode packed integers. Also tell how many each span holds, and which are broken."""
        data, sizes = self.joined(spans), spans.ends - spans.starts
        broken = (self._bytes.take(spans.ends - 1, mode="clip") > 0x7F) & (sizes > 0)
        is_last = data < 0x80
        if is_last.all():
            return data.astype(np.int64), sizes, broken
        edges = np.cumsum(sizes)
        is_last[edges[broken] - 1] = True
        lasts = np.flatnonzero(is_last)
        widths = np.diff(lasts, prepend=-1)
        broken[np.searchsorted(edges, lasts[widths > 10], side="right")] = True
        values = data[lasts].astype(np.int64)
        longer = np.flatnonzero(widths > 1)
        for back in range(1, 10):  # the last byte is the highest
            if not len(longer):
                break
            values[longer] = values[longer] << 7 | data[lasts[longer] - back] & 0x7F
            longer = longer[widths[longer] > back + 1]
        return values, np.diff(np.searchsorted(lasts, edges), prepend=0), broken
