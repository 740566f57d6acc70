import pytest

from kinds import Kind, zip_webdataset
from support.clip import tiny_clip
from support.tables import INEXACT, read_table


def dataset(project, folder):
    return zip_webdataset.dataset(project, folder) | {
        "embed": {"model": tiny_clip(), "text": "caption"},
        "output": {"format": "lance"},
    }


class Numbers(list):
    """Equal to a list of nearly the same numbers. Rounding would differ at its boundaries."""

    def __eq__(self, other):
        return list(self) == pytest.approx(list(other), abs=1e-4)

    def __ne__(self, other):
        return not self == other


def content(project, name="data"):
    """Lance promises the same rows in the same order, not the same files."""
    manifest = project.manifest(name)
    found = {key: manifest[key] for key in manifest.keys() - {"files", "sha256", "splits"}}
    found["dropped"] = project.dropped(name)
    for split in manifest["splits"]:
        table = read_table(project, name, split)
        found[f"{split} rows"] = table.drop_columns(INEXACT).to_pylist()
        found[f"{split} vectors"] = [
            Numbers([*row["vector"], *row["text_vector"], row["similarity"]])
            for row in table.select(INEXACT).to_pylist()
        ]
    return found


KIND = Kind(dataset, zip_webdataset.write, golden="41663b7ad852c6b6", content=content)
