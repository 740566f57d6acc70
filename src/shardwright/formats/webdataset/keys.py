"""Makes keys safe for every tar reader, without making two of them equal."""

import hashlib
import re

# A slash may stand only between two names, and no name may start with `__`.
UNSAFE = re.compile(rb"[^A-Za-z0-9_/-]|(?<![^/])(?:/|_(?=_))|/\Z")
ESCAPES = {bytes([byte]): b"%%%02X" % byte for byte in range(256)}
HASH_DIGITS = 32
SHORTENED = b"~"


def safe_key(key: bytes, room: int) -> bytes:
    """Percent-encode the key, so that `urllib.parse.unquote` gives it back.

    One that would exceed `room` bytes is cut, and ends in `~` and a hash of the whole key.
    """
    safe = UNSAFE.sub(lambda match: ESCAPES[match[0]], key)
    if len(safe) <= room:
        return safe
    ending = SHORTENED + hashlib.sha256(key).hexdigest()[:HASH_DIGITS].encode()
    return safe[: room - len(ending)] + ending
