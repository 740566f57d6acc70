"""Builds datasets from Python."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from shardwright.cli.api.command import config_copy, snakemake_command
from shardwright.cli.api.process import BuildProcess
from shardwright.cli.api.result import Result
from shardwright.config.files import default_config, read_config
from shardwright.config.load import as_json, load_config
from shardwright.util.errors import BuildError

# With these, Snakemake would build something other than what is opened afterwards.
MOVES_RESULTS = re.compile(r"-C|-d|--config|--directory")


def build(
    config: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *names: str,
    cores: int | None = None,
    flags: Sequence[str] = (),
    quiet: bool = False,
) -> dict[str, Result]:
    """Build the named datasets, or all of them, and open each result.

    `config` is a dict or a file; by default the working directory's own. `flags` go to Snakemake,
    such as `["--profile", "slurm"]`. A failure raises `BuildError` with its cause. Snakemake runs
    in a process of its own, so this works in a notebook.
    """
    if flag := next(filter(MOVES_RESULTS.match, flags), None):
        raise BuildError(
            f"`flags` cannot hold {flag!r}. Put settings in `config`, and choose the working "
            "directory with os.chdir."
        )
    if isinstance(config, Mapping):
        raw = as_json(dict(config))
    else:
        raw = read_config(Path(config) if config else default_config())
    settings = load_config(raw)
    wanted = settings.chosen(names)
    limit = [] if cores is None else ["--cores", str(cores)]
    copy = str(config_copy(raw, Path()))
    _run(snakemake_command([*limit, *flags, "--configfile", copy, "--", *names]), quiet)
    return {name: Result(settings.result_of(name)) for name in wanted}


def _run(command: Sequence[str], quiet: bool) -> None:
    with BuildProcess(command) as process:
        try:
            for text in process.messages():
                if not quiet:
                    print(text, end="", file=sys.stderr, flush=True)
        except KeyboardInterrupt:
            process.stop()
            raise
        if process.snakemake.returncode:
            message = "\n".join(process.causes()) or process.end_of_log()
            raise BuildError(*message.split("\n"))
