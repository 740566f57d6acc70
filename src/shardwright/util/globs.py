"""Globs as regular expressions, for names that are at hand and need no listing."""

import fnmatch
import re
from collections.abc import Callable, Sequence

TOKEN = re.compile(r"\*\*/?|\[!?\]?[^]]*\]|.", re.DOTALL)
WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
FIELD = re.compile(r"\{([A-Za-z]\w*)\}")


def to_regex(pattern: str) -> str:
    return TOKEN.sub(lambda t: WILDCARDS.get(t[0]) or fnmatch.translate(t[0])[:-2], pattern)


def with_all_below(pattern: str) -> str:
    """For a file or a folder, which may also be spelt just as the pattern is."""
    pattern = pattern.removeprefix("./").rstrip("/")
    return f"(?s:{re.escape(pattern)}|{to_regex(pattern)})(?:/|\\Z)"


def selector(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Whether a path matches one of the patterns, and none of those that start with `!`."""
    chosen = [with_all_below(pattern) for pattern in patterns if pattern[0] != "!"]
    barred = [with_all_below(pattern[1:]) for pattern in patterns if pattern[0] == "!"]
    match = re.compile("".join(f"(?!{one})" for one in barred) + f"(?:{'|'.join(chosen)})").match
    return lambda path: match(path) is not None


def with_fields(pattern: str) -> re.Pattern[str]:
    """Each `{name}` takes as little of one folder's or file's name as it can."""
    pieces = FIELD.split(pattern)
    pieces[::2] = map(to_regex, pieces[::2])
    pieces[1::2] = (f"(?P<{name}>[^/]+?)" for name in pieces[1::2])
    return re.compile("".join(pieces), re.DOTALL)
