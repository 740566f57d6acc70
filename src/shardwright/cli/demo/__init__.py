"""Makes the demo's inputs. Each job has a module of its name, with a function `write(raw)`."""

import importlib
from pathlib import Path

from shardwright.util.locations import workflow_folder

CONFIG = workflow_folder() / "config" / "config.yaml"
EXAMPLES = CONFIG.parent / "examples"
JOBS = ("sdxl", "yfcc14m", "normalization", "penguins", "diffusiondb", "datacomp")


def write_inputs(raw: Path) -> None:
    """Write the inputs of every job in the demo's config."""
    for name in JOBS:
        importlib.import_module(f"{__name__}.{name}").write(raw)


def put(path: Path, content: bytes) -> None:
    """Write a file that is not there yet. One that is may be the user's, and is left alone."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.draft")
        draft.write_bytes(content)
        draft.replace(path)
