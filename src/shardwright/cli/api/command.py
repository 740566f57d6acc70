"""The `snakemake` command that builds datasets."""

import os
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from shardwright.config.load import Raw
from shardwright.util.files import digest, write_json
from shardwright.util.locations import workflow_folder

CHOOSES_CORES = ("-c", "--cores", "-j", "--jobs", "--workflow-profile")


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    """The command line. It uses all cores, unless the arguments or a profile say how many."""
    words: list[str] = []
    for word in arguments:
        words += word.split("=", 1) if word.startswith("--profile=") else [word]
    default = os.environ.get("SNAKEMAKE_PROFILE")
    if default and "--profile" not in words:
        words = ["--profile", default, *words]
    chosen = any(word.startswith(CHOOSES_CORES) for word in words)
    for place, (flag, name) in enumerate(pairwise(list(words)), 1):
        if flag == "--profile":
            words[place], file = _find_profile(name)
            chosen = chosen or _chooses_cores(file)
    snakefile = ["--snakefile", str(workflow_folder() / "Snakefile")]
    cores = [] if chosen else ["--cores", "all"]
    # Without -P, a file of the user's such as tokenize.py would stand in for Python's own.
    return [sys.executable, "-P", "-m", "snakemake", *cores, *snakefile, *words]


def config_copy(raw: Raw, folder: Path) -> Path:
    """Write the config for Snakemake, in the working directory `folder`, which cluster jobs see."""
    path = folder.absolute() / ".snakemake/shardwright" / f"config-{digest(raw)}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, raw, private=True)
    return path


def _find_profile(name: str) -> tuple[str, Path | None]:
    """A profile's name for Snakemake, and its file.

    It is sought where Snakemake would look, then under profiles/, then among the shipped ones.
    """
    from snakemake.cli import get_profile_dir

    for place in (name, f"profiles/{name}", str(workflow_folder() / "profiles" / name)):
        if found := get_profile_dir(place):
            return place, found[1]
    return name, None


def _chooses_cores(profile: Path | None) -> bool:
    lines = profile.read_bytes().splitlines() if profile else []
    return any(line.startswith((b"cores", b"jobs", b"executor")) for line in lines)
