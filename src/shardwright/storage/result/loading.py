"""The lines that load a dataset in its readers and trainers. Standard library only."""

from shardwright.config.components import output_named
from shardwright.storage.result.manifest import Manifest, main_split


def loading_lines(folder: str, manifest: Manifest) -> dict[str, str]:
    """The code for each reader. The first is one line of Python that sets `data`."""
    output = output_named(manifest["config"]["output"]["format"])
    return output.loading_lines(folder, main_split(manifest), manifest["splits"])
