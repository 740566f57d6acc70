"""What several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shardwright.util.locations import workflow_folder

if TYPE_CHECKING:
    from shardwright.config.top import Config

ConfigFile = Annotated[
    Path | None, typer.Option("--configfile", help="By default config.yaml, or config/config.yaml.")
]
Names = Annotated[list[str] | None, typer.Argument(help="Datasets; by default all of them.")]


def _in_own_workflow() -> bool:
    """Whether the user has a Snakefile here, whose config may have keys beside ours."""
    found = (Path(name).resolve() for name in ("Snakefile", "workflow/Snakefile"))
    return any(path.is_file() and path.parent != workflow_folder() for path in found)


def chosen(configfile: Path | None, names: list[str] | None) -> "tuple[Config, list[str]]":
    """The config, and the names of the datasets to work on."""
    from shardwright.config.files import default_config, our_keys, read_config
    from shardwright.config.load import load_config

    raw = read_config(configfile or default_config())
    config = load_config(our_keys(raw) if _in_own_workflow() else raw)
    return config, config.chosen(names or ())
