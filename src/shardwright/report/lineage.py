"""Lists the datasets that a dataset came from, back to their files."""

from dataclasses import dataclass

from shardwright.config.top import Config
from shardwright.storage.result.manifest import Manifest, read_manifest


@dataclass(frozen=True)
class Ancestor:
    depth: int
    role: str
    manifest: Manifest
    again: bool
    """Whether it is listed further up, with its own ancestors."""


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
