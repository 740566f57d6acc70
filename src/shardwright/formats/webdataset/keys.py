"""Makes keys safe for every tar reader, without making two of them equal."""

import hashlib
import re

import pyarrow as pa
import pyarrow.compute as pc

# A slash may stand only between two names, and no name may start with `__`.
UNSAFE = re.compile(rb"[^A-Za-z0-9_/-]|(?<![^/])(?:/|_(?=_))|/\Z")
UNSAFE_BESIDES_DOTS = r"[^A-Za-z0-9_/.-]|(^|/)(/|__)|/$"
ESCAPES = {bytes([byte]): b"%%%02X" % byte for byte in range(256)}
HASH_DIGITS = 32
SHORTENED = b"~"


def safe_keys(keys: pa.Array, room: int) -> pa.Array:
    """Apply `safe_key` to a column. Most keys need only their dots escaped, which Arrow does."""
    keys = keys.cast(pa.binary())
    safe = pc.replace_substring(keys, ".", "%2E")
    unusual = pc.or_(
        pc.match_substring_regex(keys, UNSAFE_BESIDES_DOTS),
        pc.greater(pc.binary_length(safe), room),
    )
    escaped = [safe_key(key, room) for key in keys.filter(unusual).to_pylist()]
    return pc.replace_with_mask(safe, unusual, pa.array(escaped, pa.binary())) if escaped else safe


def safe_key(key: bytes, room: int) -> bytes:
    """Percent-encode the key, so that `urllib.parse.unquote` gives it back.

    One that would exceed `room` bytes is cut, and ends in `~` and a hash of the whole key.
    """
    safe = UNSAFE.sub(lambda match: ESCAPES[match[0]], key)
    if len(safe) <= room:
        return safe
    ending = SHORTENED + hashlib.sha256(key).hexdigest()[:HASH_DIGITS].encode()
    return safe[: room - len(ending)] + ending
