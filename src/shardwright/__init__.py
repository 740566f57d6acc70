"""Shardwright builds training datasets the way `make` builds programs."""

import importlib
from typing import TYPE_CHECKING, Any

from shardwright.util.drop import Drop
from shardwright.util.errors import BuildError
from shardwright.util.locations import workflow_folder

if TYPE_CHECKING:
    from shardwright.cli.api.building import build
    from shardwright.cli.api.result import Result, open_result

__all__ = ["BuildError", "Drop", "Result", "build", "open_result", "snakefile"]
__version__ = "0.2.0"
_ON_NEED = {"build": "building", "open_result": "result", "Result": "result"}


def __getattr__(name: str) -> Any:
    """Every job imports this package, and none needs these."""
    if name not in _ON_NEED:
        raise AttributeError(f"module 'shardwright' has no attribute '{name}'")
    return getattr(importlib.import_module(f"shardwright.cli.api.{_ON_NEED[name]}"), name)


def snakefile() -> str:
    """The workflow's path, for `module` or `include:` in a Snakefile of your own."""
    return str(workflow_folder() / "Snakefile")
