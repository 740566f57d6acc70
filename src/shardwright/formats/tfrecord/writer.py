"""Writes `Example` records, for the demo's inputs."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from shardwright.formats.tfrecord.wire import BYTES, FLOATS, INTS, plain_map, sized, varint


def example(features: Mapping[str, Any]) -> bytes:
    """Encode a payload. Each value is None, a number, text or bytes, or a list of one of these."""
    return sized(1, plain_map((name.encode(), _feature(v)) for name, v in features.items()))


def _feature(value: Any) -> bytes:
    if value is None:
        return b""
    values: Sequence[Any] = value if isinstance(value, list) else [value]
    if all(isinstance(item, int) for item in values):
        return sized(INTS, sized(1, b"".join(map(varint, values))))
    if all(isinstance(item, float) for item in values):
        return sized(FLOATS, sized(1, struct.pack(f"<{len(values)}f", *values)))
    encoded = (item.encode() if isinstance(item, str) else item for item in values)
    return sized(BYTES, b"".join(sized(1, item) for item in encoded))
