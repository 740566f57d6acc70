"""The one way in which commands print, so that no name or value in the data acts as a command."""

import typer

from shardwright.util.words import one_line


def echo(*lines: str, err: bool = False, fg: str | None = None, bold: bool | None = None) -> None:
    """Print each argument as one line, with control codes and line breaks spelt out."""
    text = "\n".join(map(one_line, lines))
    typer.echo(typer.style(text, fg, bold=bold, reset=bool(fg or bold)), err=err)
