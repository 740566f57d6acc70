"""`shardwright build`."""

import argparse
import os
from pathlib import Path

import typer

from shardwright.util.errors import BuildError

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
    from shardwright.cli.api.command import snakemake_command

    command = snakemake_command(_with_config_copy([w for w in context.args if w != LOG_FLAG]))
    if any(word.startswith(OWN_OUTPUT) for word in context.args):
        os.execv(command[0], command)
    from shardwright.cli.commands.progress import run_with_progress

    raise typer.Exit(run_with_progress(command))


def _with_config_copy(arguments: list[str]) -> list[str]:
    """Replace the config files by one checked copy.

    Snakemake opens them before the workflow can. It reads UTF-8 only, and meets any fault with
    a traceback.
    """
    from shardwright.cli.api.command import config_copy
    from shardwright.config.files import merged_config

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    spellings = ["--configfiles"[:length] for length in range(len("--configf"), 14)]
    parser.add_argument(*spellings, dest="files", nargs="*", type=Path)
    given, others = parser.parse_known_args(arguments)
    if not given.files:
        return arguments
    for path in given.files[1:]:
        if not path.exists():
            raise BuildError(
                f"There is no config {path}. If it names a dataset, put it before --configfile."
            )
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-d", "--directory", type=Path, default=Path())
    folder = parser.parse_known_args(others)[0].directory
    return [f"--configfile={config_copy(merged_config(given.files, {}), folder)}", *others]
