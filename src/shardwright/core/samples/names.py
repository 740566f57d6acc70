"""Treats `File `, `FILE` and `file` as one column, and `Image name` as `image_name`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence


def tidy(name: str) -> str:
    """Normalise a name's Unicode and white space."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


def fold(name: str) -> str:
    """Return the form that all spellings of a name share."""
    return re.sub(r"(?<=[^\W_])[ _-](?=[^\W_])", "_", tidy(name).casefold())


def respell(names: Sequence[str], known: Iterable[str]) -> dict[str, str]:
    """Map one file's column names to their known spelling, if they have one.

    Names that this file tells apart only by such details are left as they are.
    """
    known = set(known)
    spelling = {fold(name): name for name in sorted(known)}  # lower case sorts last, and wins
    alike = Counter(map(fold, names))
    return {
        name: name if name in known or alike[fold(name)] > 1 else spelling.get(fold(name), name)
        for name in names
    }


def agree(headers: Iterable[Sequence[str]], configured: Iterable[str]) -> set[str]:
    """Choose the spellings for all files: the config's, or else the nearest to lower case."""
    spelling, distinct = {}, set()
    headers = [list(names) for names in {tuple(names) for names in headers}]
    for name in (*sorted({name for names in headers for name in names}), *sorted(configured)):
        spelling[fold(name)] = name
    for names in headers:
        alike = Counter(map(fold, names))
        distinct |= {name for name in names if alike[fold(name)] > 1}
    return {*spelling.values(), *distinct}


def configured(wanted: Iterable[str] | None, key: str | None) -> set[str]:
    """Return the column names whose spelling the config fixes."""
    return {name for name in (*(wanted or ()), key) if name}
