"""The `shardwright` command. Each command imports what it needs when it runs, to start quickly."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import typer

from shardwright import __version__
from shardwright.cli.commands.build import build
from shardwright.cli.commands.clean import clean
from shardwright.cli.commands.init import init
from shardwright.cli.commands.preview import preview
from shardwright.cli.commands.query import query
from shardwright.cli.commands.reference import reference
from shardwright.cli.commands.search import search
from shardwright.cli.commands.terminal import echo
from shardwright.cli.commands.verify import verify
from shardwright.cli.commands.versions import diff, log
from shardwright.util.errors import explain

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        echo(f"shardwright {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Build training datasets the way make builds programs.

    \b
    Examples:
      shardwright init raw/                write a config.yaml for these files
      shardwright preview                  look at the first samples
      shardwright build                    build, or bring up to date
      shardwright verify results/photos    check every checksum and count
    """


def _with_plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command, so that it prints an error meant for users without a traceback."""

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        try:
            command(*arguments, **options)
        except BrokenPipeError:
            raise
        except Exception as error:
            if (message := explain(error)) is None:
                raise
            echo(*f"Error: {message}".split("\n"), err=True)
            raise typer.Exit(1) from None

    return run


for _command in (init, preview, build, verify, log, diff, query, search, clean, reference):
    _passes_on = _command is build
    app.command(
        context_settings={"allow_extra_args": _passes_on, "ignore_unknown_options": _passes_on}
    )(_with_plain_errors(_command))
