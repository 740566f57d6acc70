"""The lines that load a dataset in its readers and trainers. Standard library only."""

from shardwright.config.outputs import output_named
from shardwright.result.manifest import Manifest


def loading_lines(folder: str, manifest: Manifest) -> dict[str, str]:
    """Code by reader. The first is one line of Python that sets `data`."""
    filled = [name for name, split in manifest["splits"].items() if split["samples"]]
    split = "train" if "train" in filled else filled[0]
    output = output_named(manifest["config"]["output"]["format"])
    return output.loading_lines(folder, split, manifest["splits"])
