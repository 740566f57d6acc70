"""`shardwright build`."""

import os

import typer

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

    command = snakemake_command([word for word in context.args if word != LOG_FLAG])
    if any(word.startswith(OWN_OUTPUT) for word in context.args):
        os.execv(command[0], command)
    from shardwright.cli.progress import run_with_progress

    raise typer.Exit(run_with_progress(command))
