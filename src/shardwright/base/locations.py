"""Where the workflow's files are, and how its parts find each other. Quick to import."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from shardwright.base.words import inert

PACKAGE = Path(__file__).resolve().parents[1]
WORK_LINK = Path(".snakemake/work")
"""Rules reach `work_dir` through this link, as Snakemake takes braces in a path for wildcards."""
MESSAGES_VARIABLE = "SHARDWRIGHT_MESSAGES"
"""Names a file that gets a copy of what is said to the user, for `shardwright build` to show."""


def workflow_folder() -> Path:
    """The folder with the Snakefile: inside the package, or the top of a checkout."""
    shipped = PACKAGE / "workflow"
    return shipped if (shipped / "Snakefile").exists() else PACKAGE.parents[1]


def say(message: str) -> None:
    message = inert(message)
    print(message, file=sys.stderr, flush=True)
    if path := os.environ.get(MESSAGES_VARIABLE):
        with suppress(OSError), open(path, "r+") as file:  # absent on a compute node
            file.seek(0, os.SEEK_END)
            print(message, file=file)
