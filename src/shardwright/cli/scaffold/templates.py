"""Finds the template for `load` that leads from the most rows to files."""

import os
import re
from collections import Counter
from collections.abc import Container, Iterable
from typing import Any

from shardwright.cli.scaffold.keys import KEY_WORDS
from shardwright.util.media import medium_of, split_extension
from shardwright.util.templates import PLACEHOLDER, Template

TRIED = 32
"""So many rows propose templates."""

Row = dict[str, Any]


def reached(text: str, rows: Iterable[Row], files: Container[str]) -> list[str]:
    """For each row that the template leads to one of the files, that file."""
    template = Template(text)
    paths = (template.folder + template.fill(row) for row in rows)
    return [path for path in paths if path in files]


def best_template(texts: list[str], rows: list[Row], files: Container[str], least: float) -> str:
    """The template that reaches the most files, or an empty text if none reaches `least`."""
    counts = {text: len(set(reached(text, rows, files))) for text in texts}
    enough = [text for text in texts if counts[text] >= least]
    return max(enough, key=counts.__getitem__, default="")


def likeliest(proposals: Iterable[str], columns: Iterable[str]) -> list[str]:
    """The commonest proposals, of those that ask only for these columns and `load` would take.

    Braces in a folder's own name rule one out, and so does a placeholder at the root.
    """
    known, texts = set(columns), []
    for text, _ in Counter(proposals).most_common(4):
        asked = {gap[1] for gap in PLACEHOLDER.finditer(text)}
        if asked and asked <= known and not re.match(r"/[^/]*\{", text):
            texts.append(text)
    return texts


def spell(path: str, row: dict[str, str]) -> str:
    """Write a path with placeholders for the row's texts, as in `{id}_{start:06}.mp4`."""
    gaps = {}
    for column in sorted(row, key=lambda name: bool(KEY_WORDS.search(name))):
        name = os.path.basename(row[column])
        stem, extension = split_extension(name)
        gaps[stem if medium_of(extension) else name] = f"{column}.stem"
        gaps[name] = f"{column}.name"
        gaps[row[column].removeprefix("./")] = column
    texts = sorted(filter(None, gaps), key=len, reverse=True)

    def form(text: str) -> str:
        if text.isdigit():
            return rf"(?<!\d)0*({text})(?!\d)"
        if len(text) < 3:  # so short a text must be a whole name
            return rf"(?<![^/])({re.escape(text)})(?![^./])"
        return f"({re.escape(text)})"

    def gap(found: re.Match[str]) -> str:
        text = found[found.lastindex or 0]
        width = f":0{len(found[0])}" if found[0] != text else ""
        return f"{{{gaps[text]}{width}}}"

    # Nothing starts within the extension: the 4 of `.mp4` is no cell.
    return re.sub(rf"(?=.*\.)(?:{'|'.join(map(form, texts))})", gap, path) if texts else path
