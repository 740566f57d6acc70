"""`shardwright build`."""

import argparse
import os
from pathlib import Path

import typer

from shardwright.base.errors import BuildError

LOG_FLAG = "--snakemake-log"
# With these Snakemake builds nothing or is asked for detail, so its own output is wanted.
OWN_OUTPUT = (
    "-n", "--dry", "--dag", "--rulegraph", "--filegraph", "--report", "--lint", "--list", "-l",
    "--summary", "--verbose", "-p", "--printshellcmds", "-q", "--quiet", "--version", "-v",
    "-d", "--directory", "-S", "--detailed-summary", "-D", "--d3dag", "--containerize", LOG_FLAG,
)  # fmt: skip


def build(context: typer.Context) -> None:
    """Build datasets, or bring them up to date. All arguments go to Snakemake.

    It uses every core unless told otherwise, and `--profile slurm` finds the shipped profile if you
    have none of that name. It shows progress, or with --snakemake-log Snakemake's own output.

    \b
    Examples:
      shardwright build
      shardwright build yfcc14m --cores 8 --configfile big.yaml
      shardwright build --dry-run
      shardwright build --profile slurm
    """
    from shardwright.api.command import snakemake_command

    _read_configs(context.args)
    command = snakemake_command([word for word in context.args if word != LOG_FLAG])
    if any(word.startswith(OWN_OUTPUT) for word in context.args):
        os.execv(command[0], command)
    from shardwright.cli.progress import run_with_progress

    raise typer.Exit(run_with_progress(command))


def _read_configs(arguments: list[str]) -> None:
    """Snakemake opens them before the workflow can, and meets a fault with a traceback."""
    from shardwright.config import read_config

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, default=[])
    for place, path in enumerate(parser.parse_known_args(arguments)[0].configfile):
        if place and not path.exists():
            raise BuildError(
                f"There is no config {path}. If it names a dataset, put it before --configfile."
            )
        read_config(path)
