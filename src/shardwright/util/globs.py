"""Matches globs against names that are at hand and need no listing."""

import re
from collections.abc import Callable, Sequence

FIELD = re.compile(r"\{([A-Za-z]\w*)\}")
STARS_IN_A_NAME = re.compile(r"(?<=[^/])\*\*|\*\*(?=[^/])")
"""As in `**.jpg`. fsspec takes `**` only as a whole part of a path."""


def _to_regex(pattern: str) -> str:
    from fsspec.utils import glob_translate  # slow to import, and most builds do without

    regex = glob_translate(STARS_IN_A_NAME.sub("\1", pattern))
    return regex.removesuffix(r"\Z").replace("\1", ".*")


def with_all_below(pattern: str) -> str:
    """A regex for a file, or a folder and all in it. The pattern also matches its own spelling."""
    pattern = pattern.removeprefix("./").rstrip("/")
    return f"(?s:{re.escape(pattern)}|{_to_regex(pattern)})(?:/|\\Z)"


def selector(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Whether a path matches one of the patterns, and none of those that start with `!`."""
    included = [with_all_below(pattern) for pattern in patterns if pattern[0] != "!"]
    excluded = [with_all_below(pattern[1:]) for pattern in patterns if pattern[0] == "!"]
    regex = re.compile("".join(f"(?!{one})" for one in excluded) + f"(?:{'|'.join(included)})")
    return lambda path: regex.match(path) is not None


def with_fields(pattern: str) -> re.Pattern[str]:
    """A regex with a group for each `{name}`, which takes as little of one name as it can."""
    # A NUL marks where a field was, so that a `*` beside one is not taken for a whole name.
    pieces = FIELD.split(FIELD.sub("\0\\g<0>\0", pattern))
    pieces[::2] = (_to_regex(glob).replace("\0", "") for glob in pieces[::2])
    pieces[1::2] = (f"(?P<{name}>[^/]+?)" for name in pieces[1::2])
    return re.compile("".join(pieces))
