"""Makes keys safe for every tar reader, without making two of them equal."""

import hashlib
import re
import string
from collections.abc import Iterator
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

# A slash may stand only between two names, and no name may start with `__`.
UNSAFE = re.compile(rb"[^A-Za-z0-9_/-]|(?<![^/])(?:/|_(?=_))|/\Z")
ORDINARY = (string.ascii_letters + string.digits + "_-/.").encode()
ESCAPES = {bytes([byte]): b"%%%02X" % byte for byte in range(256)}
HASH_DIGITS = 32
SHORTENED = b"~"
SHORT_ENDING = f"(?P<ending>~[0-9a-f]{{{HASH_DIGITS}}})$"


def safe_keys(keys: pa.Array, room: int) -> list[bytes]:
    """Apply `safe_key` to a column. Most keys need only their dots escaped."""
    each: list[bytes] = keys.view(pa.binary()).to_pylist()
    path = b"/".join([b"", *each, b""])
    if not (path.translate(None, ORDINARY) or b"//" in path or b"/__" in path):
        safe = [key.replace(b".", b"%2E") for key in each]
        if max(map(len, safe), default=0) <= room:
            return safe
    return [safe_key(key, room) for key in each]


def safe_key(key: bytes, room: int) -> bytes:
    """Percent-encode the key, so that `urllib.parse.unquote` gives it back.

    One that would exceed `room` bytes is cut, and ends in `~` and a hash of the whole key.
    """
    safe = UNSAFE.sub(lambda match: ESCAPES[match[0]], key)
    if len(safe) <= room:
        return safe
    ending = _ending(key)
    return safe[: room - len(ending)] + ending


def spellings(listed: pa.Array) -> Iterator[pa.Array]:
    """Yield what listed keys may stand for: themselves, and what a shard spells so.

    A key that was cut short gives the ending that `short_endings` makes. Each array is as long as
    `listed`, with nulls where there is no such reading.
    """
    yield listed
    if (escaped := pc.match_substring(listed, "%")).true_count:
        keys = pa.array(map(unquote, listed.filter(escaped).to_pylist()), listed.type)
        yield pc.replace_with_mask(pa.nulls(len(listed), listed.type), escaped, keys)
    endings = pc.struct_field(pc.extract_regex(listed, SHORT_ENDING), "ending")
    if endings.null_count < len(endings):
        yield endings


def short_endings(keys: pa.Array) -> pa.Array:
    """Return the ending that each key has where it is cut short."""
    return pa.array([_ending(key) for key in keys.cast(pa.binary()).to_pylist()], pa.string())


def _ending(key: bytes) -> bytes:
    return SHORTENED + hashlib.sha256(key).hexdigest()[:HASH_DIGITS].encode()
