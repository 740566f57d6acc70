"""Runs `shardwright search` in this process."""

import contextlib
import json

import typer
from typer.testing import CliRunner

from shardwright.cli.commands.search import search

app = typer.Typer()
app.command()(search)


def run_search(folder, *arguments):
    """From within `folder`. A failure raises `BuildError`."""
    with contextlib.chdir(folder):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def hits(folder, *arguments):
    return json.loads(run_search(folder, *arguments, "--json").stdout)
