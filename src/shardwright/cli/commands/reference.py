"""`shardwright reference`."""

import json
from typing import Annotated

import typer

from shardwright.cli.commands.terminal import echo


def reference(
    name: Annotated[str | None, typer.Argument(help="A source, step or output.")] = None,
    as_schema: Annotated[bool, typer.Option("--schema", help="Print JSON Schema.")] = False,
) -> None:
    """Print the keys of a config, with those of the installed plugins.

    \b
    Examples:
      shardwright reference csv
      shardwright reference --schema > schema.json
    """
    from shardwright.config.reference import Page, describe_fields, schema

    describe_fields()
    if as_schema:
        text = json.dumps(schema(plugins=True), indent=1)
    else:
        text = Page().of(name) if name else Page().whole(plugins=True)
    echo(*text.split("\n"))
