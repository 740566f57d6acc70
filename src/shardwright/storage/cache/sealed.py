"""JSON behind its own CRC. A flipped bit in a count or a name would otherwise reach a result."""

import json
from typing import Any
from zlib import crc32

FRAME = b'["%08x", %b]'
START = len(FRAME % (0, b"")) - 1


def seal(value: Any) -> bytes:
    """Return one line of JSON, without a line break."""
    text = json.dumps(value).encode()
    return FRAME % (crc32(text), text)


def unseal(line: bytes) -> Any:
    """Return the value, or None if the line is torn or damaged."""
    text = line[START:-1]
    return json.loads(text) if line == FRAME % (crc32(text), text) else None
