"""A build's parts, as the stages after conversion see them. Standard library only."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shardwright.cache.data_file import DataFile
from shardwright.cache.entries import Meta
from shardwright.jobs.build import Build
from shardwright.jobs.contracts import PARTS, SCAN, PartFacts


@dataclass(frozen=True)
class Part:
    name: str
    split: str
    path: str
    """The input's."""
    folder: Path
    meta: Meta
    vector_folder: Path | None
    vector_meta: Meta
    """`chunks`: a vector file for each of the part's; `rejected`: [row of the part, reason]."""

    @cached_property
    def chunks(self) -> list[DataFile]:
        own = self.meta.get("chunks", [])
        vectors: list[DataFile | None] = [None] * len(own)
        if self.vector_folder and own:
            vectors = [
                DataFile.from_facts(self.vector_folder, f) for f in self.vector_meta["chunks"]
            ]
        pairs = zip(own, vectors, strict=True)
        return [DataFile.from_facts(self.folder, *pair, self.path) for pair in pairs]

    @property
    def samples(self) -> int:
        return sum(chunk["samples"] for chunk in self.meta.get("chunks", []))


def gather_parts(build: Build) -> list[Part]:
    """Look up every input's entries, once, and note what was found for `load_parts`."""
    records: list[PartFacts] = []
    for item, (part, vectors) in zip(build.listing.inputs, build.load(SCAN)["parts"], strict=True):
        records.append(
            PartFacts(
                name=item.name,
                split=item.split,
                path=item.path,
                entry=part,
                meta=build.cache.meta(part),
                vector_entry=vectors,
                vector_meta=build.cache.meta(vectors) if vectors else {},
            )
        )
    build.save(PARTS, records)
    return _parts(build, records)


def load_parts(build: Build) -> list[Part]:
    return _parts(build, build.load(PARTS))


def _parts(build: Build, records: list[PartFacts]) -> list[Part]:
    root = build.cache.root
    return [
        Part(
            facts["name"],
            facts["split"],
            facts["path"],
            root / facts["entry"],
            facts["meta"],
            root / facts["vector_entry"] if facts["vector_entry"] else None,
            facts["vector_meta"],
        )
        for facts in records
    ]


def all_chunks(parts: Sequence[Part]) -> list[DataFile]:
    """Recipes refer to chunks by their place in this list."""
    return [chunk for part in parts for chunk in part.chunks]
