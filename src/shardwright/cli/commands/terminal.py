"""The one way in which commands print, so that no name or value in the data acts as a command."""

import typer

from shardwright.util.words import inert


def echo(text: str, *, err: bool = False, fg: str | None = None, bold: bool | None = None) -> None:
    typer.echo(typer.style(inert(text), fg, bold=bold, reset=bool(fg or bold)), err=err)
