"""What several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shardwright.base.errors import BuildError, suggest

if TYPE_CHECKING:
    from shardwright.config import Config

ConfigFile = Annotated[
    Path | None, typer.Option("--configfile", help="By default config.yaml, or config/config.yaml.")
]
Names = Annotated[list[str] | None, typer.Argument(help="Datasets; by default all of them.")]


def chosen(configfile: Path | None, names: list[str] | None) -> "tuple[Config, list[str]]":
    """The config, and the names of the datasets to work on."""
    from shardwright.config import load_config, read_config
    from shardwright.config.load import default_config

    config = load_config(read_config(configfile or default_config()))
    for name in names or ():
        if name not in config.datasets:
            raise BuildError(f"There is no dataset '{name}'. {suggest(name, config.datasets)}")
    return config, names or list(config.datasets)
