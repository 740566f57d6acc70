"""Lists the datasets that a dataset came from, back to their files."""

from collections import Counter
from dataclasses import dataclass

from shardwright.config.top import Config
from shardwright.config.upstream import Upstream
from shardwright.report.sample_reader import SampleReader
from shardwright.storage.result.manifest import Manifest, read_manifest


@dataclass(frozen=True)
class Ancestor:
    depth: int
    role: str
    manifest: Manifest
    again: bool
    """Whether it is listed further up, with its own ancestors."""


@dataclass(frozen=True)
class Share:
    dataset: str
    weight: float
    samples: int


def ancestors(config: Config, manifest: Manifest) -> list[Ancestor]:
    found: list[Ancestor] = []

    def add(made: Manifest, depth: int, role: str) -> None:
        again = any(other.manifest["name"] == made["name"] for other in found)
        found.append(Ancestor(depth, role, made, again))
        if again:
            return
        tests = made["config"].get("decontaminate", {}).get("against", ())
        for name in made["made_from"]["datasets"]:
            role = "checked against" if name in tests else "from"
            add(read_manifest(config.result_of(name)), depth + 1, role)

    add(manifest, 0, "")
    return found


def shares(reader: SampleReader, manifest: Manifest) -> list[Share]:
    """Count the samples that each dataset of a mix gave to `train`."""
    source = reader.build.dataset.source
    if not (isinstance(source, Upstream) and source.mixes) or "train" not in manifest["splits"]:
        return []
    counts: Counter[str] = Counter()
    written = reader.by_part(reader.written_to("train"))
    for item, own in zip(reader.build.listing.inputs, written, strict=True):
        assert item.upstream
        counts[item.upstream["dataset"]] += int(own.sum())
    return [Share(name, weight, counts[name]) for name, weight in source.weights.items()]
