"""Where the workflow's files are, and how its parts find each other. Quick to import."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from shardwright.util.errors import without_secrets
from shardwright.util.words import inert

PACKAGE = Path(__file__).resolve().parents[1]
WORK_LINKS = ".snakemake/work-*"
"""A link to each `work_dir` that was used from this folder."""
MESSAGES_VARIABLE = "SHARDWRIGHT_MESSAGES"
"""Names a file that gets a copy of what is said to the user, for `shardwright build` to show."""


def workflow_folder() -> Path:
    """The folder with the Snakefile: inside the package, or the top of a checkout."""
    shipped = PACKAGE / "shipped"
    return shipped if (shipped / "Snakefile").exists() else PACKAGE.parents[1]


def say(message: str) -> None:
    """Print a message for the user, with secrets masked and control codes spelt out."""
    message = inert(without_secrets(message))
    print(message, file=sys.stderr, flush=True)
    if path := os.environ.get(MESSAGES_VARIABLE):
        with suppress(OSError), open(path, "r+") as file:  # absent on a compute node
            file.seek(0, os.SEEK_END)
            print(message, file=file)


def stop(cause: str) -> NoReturn:
    """End Snakemake with the cause alone. It would bury any other exception in a traceback."""
    say(f"Error: {cause}")
    sys.exit(1)
