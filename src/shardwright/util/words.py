"""Numbers and text as people read them."""

import re

ONE_OR_MANY = re.compile(r"<([a-z ]*)\|([a-z ]*)>")
CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control codes, marks that reorder a line, and the bytes of a name that is not UTF-8."""
BREAKS = re.compile(r"[\t\n\u2028\u2029]")


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def counted(message: str, count: int) -> str:
    """The message for this count: `{n} <image has|images have> no row.`"""
    chosen = ONE_OR_MANY.sub(r"\1" if count == 1 else r"\2", message)
    return chosen.replace("{n}", f"{count:,}", 1)


def inert(text: str) -> str:
    """Spell out all that could drive a terminal. Line breaks and tabs stay."""
    return CONTROLS.sub(_spelt_out, text)


def one_line(text: str) -> str:
    """As `inert`, and spell out line breaks and tabs too."""
    return BREAKS.sub(_spelt_out, inert(text))


def _spelt_out(found: re.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()
