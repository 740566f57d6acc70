"""`shardwright build`."""

import os
import sys
from itertools import pairwise
from pathlib import Path

import typer

# With these Snakemake builds nothing or is asked for detail, so its own output is wanted.
OWN_OUTPUT = (
    "-n", "--dry", "--dag", "--rulegraph", "--filegraph", "--report", "--lint", "--list", "-l",
    "--summary", "--verbose", "-p", "--printshellcmds", "-q", "--quiet", "--version", "-v",
    "-d", "--directory",
)  # fmt: skip
CHOOSES_CORES = ("-c", "--cores", "-j", "--jobs", "--profile", "--workflow-profile")


def build(context: typer.Context) -> None:
    """Build datasets, or bring them up to date. All arguments go to Snakemake.

    It uses every core unless told otherwise, and `--profile slurm` finds the shipped profile. On a
    terminal it shows progress; elsewhere, or with --verbose, it shows Snakemake's own output.

    \b
    Examples:
      shardwright build
      shardwright build yfcc14m --cores 8 --configfile big.yaml
      shardwright build --dry-run
      shardwright build --profile slurm
    """
    command = snakemake_command(context.args)
    if sys.stderr.isatty() and not _has(context.args, OWN_OUTPUT):
        from shardwright.cli.progress import run_with_progress

        raise typer.Exit(run_with_progress(command))
    os.execv(command[0], command)


def snakemake_command(arguments: list[str]) -> list[str]:
    from shardwright.base.locations import workflow_folder

    spaced = [
        part for word in arguments for part in (word.split("=", 1) if _is_profile(word) else [word])
    ]
    resolved = [
        _profile(word) if _is_profile(before) else word for before, word in pairwise(["", *spaced])
    ]
    cores = [] if _has(arguments, CHOOSES_CORES) else ["--cores", "all"]
    snakefile = ["--snakefile", str(workflow_folder() / "Snakefile")]
    # Without -P, a file of the user's such as tokenize.py would stand in for Python's own.
    return [sys.executable, "-P", "-m", "snakemake", *cores, *snakefile, *resolved]


def _has(arguments: list[str], flags: tuple[str, ...]) -> bool:
    return any(word.startswith(flags) for word in arguments)


def _is_profile(word: str) -> bool:
    return word.partition("=")[0] == "--profile"


def _profile(name: str) -> str:
    """A folder of the user's, then one of theirs under profiles/, then the shipped one."""
    from shardwright.base.locations import workflow_folder

    places = (Path(name), Path("profiles", name), workflow_folder() / "profiles" / name)
    found = (place for place in places if place.is_file() or (place / "config.yaml").is_file())
    return str(next(found, name))
