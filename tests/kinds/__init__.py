"""The source and output kinds that the incremental tests cover: one module each, with a `KIND`."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from support.project import Project


@dataclass(frozen=True)
class Kind:
    dataset: Callable
    """(project, folder) -> the config of a dataset whose inputs are in the relative `folder`."""
    write: Callable
    """(project, folder, number, version) -> path. Writes one input of a few distinct samples.

    Inputs sort by number. Another version has other content, of the same types.
    """
    golden: str
    """The checksum of its shards: see `released/test_golden.py`."""
    content: Callable = Project.checksums
    """(project, name) -> what must equal a clean build's."""


def all_kinds():
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    return {name: importlib.import_module(f"{__name__}.{name}").KIND for name in names}
