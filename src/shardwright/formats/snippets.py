"""Pieces of the code that loads a result, whose folder is a path or a URL."""

import glob
import json


def literal(value: str) -> str:
    """Text as Python spells it, and YAML too."""
    return json.dumps(value, ensure_ascii=False)


def scheme_of(folder: str) -> str | None:
    """A URL's scheme, such as `s3`. None for a path."""
    scheme, found, _ = folder.partition("://")
    return scheme if found else None


def wildcard(folder: str, suffix: str) -> str:
    """A glob for the folder's files that end so, as Python spells it."""
    return literal(f"{glob.escape(folder)}/*{suffix}")


def listing(folder: str, suffix: str) -> tuple[str, str]:
    """A module, and an expression in which that lists the folder's files that end so."""
    if scheme_of(folder):
        files = f"fsspec.open_files({wildcard(folder, suffix)})"
        return "fsspec", f"[file.full_name for file in {files}]"
    return "glob", f"sorted(glob.glob({wildcard(folder, suffix)}))"


def python_line(modules: list[str], data: str, first: str | None = None) -> str:
    """One line that imports the modules, runs the statement `first`, and sets `data`."""
    statements = [f"import {', '.join(dict.fromkeys(modules))}", first, f"data = {data}"]
    return "; ".join(filter(None, statements))
